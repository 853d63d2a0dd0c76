package jobtls

import (
	"crypto/tls"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
)

// serve greets each admitted peer, and returns the port.
func serve(t *testing.T, key Key) string {
	listener, err := key.Listen(1)
	if err != nil {
		t.Fatal(err)
	}
	listener.room = 8
	t.Cleanup(listener.Close)
	go listener.Serve(func(conn *tls.Conn) {
		defer conn.Close()
		_, _ = io.WriteString(conn, "secret")
	})
	return strconv.Itoa(listener.Port())
}

func received(conn net.Conn, err error) string {
	if err != nil {
		return ""
	}
	defer conn.Close()
	data, _ := io.ReadAll(conn)
	return string(data)
}

func TestOnlyTheKeyAdmits(t *testing.T) {
	key, other := NewKey(), NewKey()
	port := serve(t, key)
	if _, err := other.Dial("127.0.0.1", port); err == nil {
		t.Error("an agent trusted a launcher with another key")
	}

	ours, _ := key.config()
	theirs, _ := other.config()
	// The certificate is no secret, so showing it must not be enough.
	copied := tls.Certificate{Certificate: ours.Certificates[0].Certificate, PrivateKey: theirs.Certificates[0].PrivateKey}
	for name, certificates := range map[string][]tls.Certificate{"no": nil, "another": theirs.Certificates, "a copied": {copied}} {
		conn, err := tls.Dial("tcp", "127.0.0.1:"+port, &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
		if got := received(conn, err); got != "" {
			t.Errorf("a peer with %s certificate got %q", name, got)
		}
	}

	read, err := ReadKey(strings.NewReader(key.Line()))
	if got := received(read.Dial("127.0.0.1", port)); err != nil || got != "secret" {
		t.Errorf("an agent got %q, %v", got, err)
	}
}

func TestSilentPeersDoNotStallAnAgent(t *testing.T) {
	key := NewKey()
	port := serve(t, key)
	for range 50 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
	if got := received(key.Dial("127.0.0.1", port)); got != "secret" {
		t.Errorf("an agent got %q", got)
	}
}
