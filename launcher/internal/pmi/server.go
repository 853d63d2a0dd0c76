// Package pmi is the PMI-1 protocol as state machines with no I/O of their own:
// a [Server] for each node's locales, and one [Barrier] for the job.
//
// A value is visible on its own node at once, and on the others after the next
// barrier. Spawning and name publishing are refused.
package pmi

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/golaunch/golaunch/internal/contract"
)

// Server answers the locales of one node.
type Server struct {
	name    string
	size    int
	values  map[string]string
	clients []client
}

type client struct {
	unfinished []byte
	spawn      contract.PMIMessage // the multi-line request being read
	waiting    bool
}

// Effects is what the caller must do after a client's bytes.
type Effects struct {
	Reply   []byte   // write to the client
	Puts    []string // keys and values, alternating, to pass to the other nodes
	Entered bool     // the client now waits in the barrier
	Aborted bool     // end the job with Code
	Code    int
}

// NewServer returns the server for a node with some clients of a job.
func NewServer(jobName string, jobSize, clients int, mapping string) *Server {
	s := &Server{name: jobName, size: jobSize, values: map[string]string{}, clients: make([]client, clients)}
	if mapping != "" {
		s.values["PMI_process_mapping"] = mapping
	}
	return s
}

// Feed takes bytes from a client, in pieces of any size. After an error the
// client cannot be served further.
func (s *Server) Feed(local int, data []byte) (Effects, error) {
	var effects Effects
	c := &s.clients[local]
	for piece := range bytes.Lines(data) {
		if len(c.unfinished)+len(piece) > contract.PMIMaxLine {
			return effects, fmt.Errorf("a PMI line is past the limit of %d bytes", contract.PMIMaxLine)
		}
		c.unfinished = append(c.unfinished, piece...)
		if piece[len(piece)-1] != '\n' {
			break
		}
		line := string(c.unfinished)
		c.unfinished = c.unfinished[:0]
		reply, err := s.answer(c, line, &effects)
		if err != nil {
			return effects, err
		}
		effects.Reply = append(effects.Reply, reply...)
	}
	return effects, nil
}

func (s *Server) answer(c *client, line string, effects *Effects) (string, error) {
	request, err := contract.ParsePMI(line)
	if c.spawn != nil || request["mcmd"] == "spawn" {
		return c.refuseSpawn(line, request), nil
	}
	if err != nil {
		return "", err
	}
	switch command := request["cmd"]; command {
	case "init":
		rc := "0"
		if request["pmi_version"] != "1" {
			rc = "-1"
		}
		return contract.FormatPMI("response_to_init", "pmi_version", "1", "pmi_subversion", "1", "rc", rc), nil
	case "get_maxes":
		return success("maxes", "kvsname_max", strconv.Itoa(contract.PMIMaxName),
			"keylen_max", strconv.Itoa(contract.PMIMaxKey), "vallen_max", strconv.Itoa(contract.PMIMaxValue)), nil
	case "get_appnum":
		return success("appnum", "appnum", "0"), nil
	case "get_universe_size":
		return success("universe_size", "size", strconv.Itoa(s.size)), nil
	case "get_my_kvsname":
		return success("my_kvsname", "kvsname", s.name), nil
	case "put":
		key, value := request["key"], request["value"]
		if key == "" || len(key) > contract.PMIMaxKey || len(value) > contract.PMIMaxValue {
			return refusal("put_result", "bad_key_or_value_length"), nil
		}
		s.values[key] = value
		effects.Puts = append(effects.Puts, key, value)
		return success("put_result"), nil
	case "get":
		value, found := s.values[request["key"]]
		if !found {
			return refusal("get_result", "key_not_found"), nil
		}
		return success("get_result", "value", value), nil
	case "barrier_in":
		if c.waiting {
			return "", fmt.Errorf("a second PMI %s came before the first was answered", command)
		}
		c.waiting, effects.Entered = true, true
		return "", nil
	case "finalize":
		return success("finalize_ack"), nil
	case "abort":
		effects.Aborted, effects.Code = true, abortCode(request["exitcode"])
		return "", nil
	case "publish_name", "unpublish_name", "lookup_name":
		return refusal(command[:len(command)-len("name")]+"result", "golaunch_has_no_name_service"), nil
	}
	return "", fmt.Errorf("%.40q is not a PMI-1 request", line)
}

// refuseSpawn reads a spawn request, one block of lines for each program, and
// answers after the last block.
func (c *client) refuseSpawn(line string, fields contract.PMIMessage) string {
	if c.spawn == nil {
		c.spawn = contract.PMIMessage{}
	}
	for _, key := range []string{"totspawns", "spawnssofar"} {
		if value, ok := fields[key]; ok {
			c.spawn[key] = value
		}
	}
	if line != "endcmd\n" {
		return ""
	}
	last := c.spawn["totspawns"] == c.spawn["spawnssofar"]
	c.spawn = nil
	if !last {
		return ""
	}
	return refusal("spawn_result", "golaunch_cannot_spawn")
}

// abortCode fits a code into an exit status without turning failure into 0.
func abortCode(field string) int {
	code, err := strconv.Atoi(field)
	if err != nil || code != 0 && code&0xff == 0 {
		return 1
	}
	return code & 0xff
}

func success(command string, fields ...string) string {
	return contract.FormatPMI(command, append([]string{"rc", "0"}, fields...)...)
}

func refusal(command, reason string) string {
	return contract.FormatPMI(command, "rc", "-1", "msg", reason)
}

// Store takes the job's keys and values, alternating.
func (s *Server) Store(pairs []string) {
	for i := 0; i+1 < len(pairs); i += 2 {
		s.values[pairs[i]] = pairs[i+1]
	}
}

// Release ends the barrier, and returns the reply that every client is owed.
func (s *Server) Release() []byte {
	for i := range s.clients {
		s.clients[i].waiting = false
	}
	return []byte(success("barrier_out"))
}
