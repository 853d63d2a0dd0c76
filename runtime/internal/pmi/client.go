// Package pmi is a PMI-1 client: a job-wide key-value store and a barrier.
package pmi

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
)

// Client speaks for one process. One goroutine at a time may use it.
type Client struct {
	connection io.Writer
	replies    *bufio.Reader
	space      string // the name of the job's store
	pieceSize  int
}

// Dial greets the server.
func Dial(connection io.ReadWriter) (*Client, error) {
	c := &Client{connection: connection, replies: bufio.NewReaderSize(connection, contract.PMIMaxLine)}
	if _, err := c.call("response_to_init", "init", "pmi_version", "1", "pmi_subversion", "1", "client", "golaunch"); err != nil {
		return nil, err
	}
	maxes, err := c.call("maxes", "get_maxes")
	if err != nil {
		return nil, err
	}
	// Hydra counts the rest of the line against a value's limit too.
	const margin = 256
	limit, _ := strconv.Atoi(maxes["vallen_max"])
	if c.pieceSize = min(limit, contract.PMIMaxValue) - margin; c.pieceSize <= 0 {
		return nil, fmt.Errorf("the PMI server's vallen_max of %q is too small", maxes["vallen_max"])
	}
	name, err := c.call("my_kvsname", "get_my_kvsname")
	c.space = name["kvsname"]
	return c, err
}

// Overwrites reports whether a second Put of a key is known to replace the first.
// Hydra keeps both, and answers with the older.
func (c *Client) Overwrites() bool { return strings.HasPrefix(c.space, "golaunch") }

func (c *Client) call(want, command string, fields ...string) (contract.PMIMessage, error) {
	if err := c.request(command, fields...); err != nil {
		return nil, err
	}
	return c.reply(want, command)
}

func (c *Client) request(command string, fields ...string) error {
	if _, err := io.WriteString(c.connection, contract.FormatPMI(command, fields...)); err != nil {
		return fmt.Errorf("the launcher did not take PMI %s: %w", command, err)
	}
	return nil
}

func (c *Client) reply(want, command string) (contract.PMIMessage, error) {
	line, err := c.replies.ReadSlice('\n')
	if err != nil {
		return nil, fmt.Errorf("the launcher did not answer PMI %s: %w", command, err)
	}
	reply, err := contract.ParsePMI(string(line))
	switch {
	case err != nil:
		return nil, err
	case reply["cmd"] != want:
		return nil, fmt.Errorf("PMI %s got the answer %.80q: is an MPI library using %s at the same time?", command, line, contract.EnvPMIFD)
	case reply["rc"] != "" && reply["rc"] != "0":
		return nil, fmt.Errorf("PMI %s was refused: %s", command, reply["msg"])
	}
	return reply, nil
}

// more ends each piece of a value but the last, which ends with last.
const more, last = "+", "."

// Put stores bytes of any length, which others can get after the next barrier.
func (c *Client) Put(key string, value []byte) error {
	text := base64.RawURLEncoding.EncodeToString(value)
	for i, end := 0, more; end == more; i++ {
		piece := text[:min(len(text), c.pieceSize)]
		if text = text[len(piece):]; text == "" {
			end = last
		}
		if _, err := c.call("put_result", "put", "kvsname", c.space, "key", pieceKey(key, i), "value", piece+end); err != nil {
			return err
		}
	}
	return nil
}

// Get returns what Put stored.
func (c *Client) Get(key string) ([]byte, error) {
	var text strings.Builder
	for i := 0; ; i++ {
		reply, err := c.call("get_result", "get", "kvsname", c.space, "key", pieceKey(key, i))
		if err != nil {
			return nil, err
		}
		piece, continues := strings.CutSuffix(reply["value"], more)
		text.WriteString(strings.TrimSuffix(piece, last))
		if !continues {
			return base64.RawURLEncoding.DecodeString(text.String())
		}
	}
}

func pieceKey(key string, piece int) string { return key + "." + strconv.Itoa(piece) }

// EnterBarrier lets the others' barrier open. AwaitBarrier must come next.
func (c *Client) EnterBarrier() error { return c.request("barrier_in") }

// AwaitBarrier returns when every process has entered.
func (c *Client) AwaitBarrier() error {
	_, err := c.reply("barrier_out", "barrier_in")
	return err
}

// Finalize tells the server that the process will ask no more.
func (c *Client) Finalize() error {
	_, err := c.call("finalize_ack", "finalize")
	return err
}
