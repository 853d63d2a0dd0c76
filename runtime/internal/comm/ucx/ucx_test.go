//go:build cgo && linux

package ucx

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

type recorder struct {
	fabric.Receiver
	text string
}

func (r *recorder) Frame(_ int, _ fabric.Header, payload []byte) { r.text += string(payload) }

// TCP never reorders, so only this shows what several rails could do.
func TestFramesAreDeliveredInOrder(t *testing.T) {
	heard := &recorder{}
	l := link{network: &network{receiver: heard}}
	payload := []byte{0}
	for _, number := range []uint32{2, 1, 0, 4, 3} {
		payload[0] = 'a' + byte(number)
		l.receive(envelope{number: number}, payload)
	}
	if heard.text != "abcde" || len(l.ahead) > 0 {
		t.Errorf("heard %q, and %d are left", heard.text, len(l.ahead))
	}
}

func write(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyANICThatWorksIsChosen(t *testing.T) {
	sysfs := t.TempDir()
	for port, text := range map[string][2]string{
		"ib0/ports/1": {"1: DOWN", "InfiniBand"}, "ib0/ports/2": {"4: ACTIVE", "InfiniBand"}, "ib1/ports/1": {"2: INIT", "InfiniBand"},
		"roce0/ports/1": {"4: ACTIVE", "Ethernet"}, "roce1/ports/1": {"4: ACTIVE", "Ethernet"},
	} {
		write(t, sysfs+"/class/infiniband/"+port+"/state", text[0])
		write(t, sysfs+"/class/infiniband/"+port+"/link_layer", text[1])
	}
	write(t, sysfs+"/class/infiniband/roce0/device/net/eth0", "")
	write(t, sysfs+"/class/infiniband/roce1/device/net/eth1", "")
	for nic, want := range map[string]string{
		"eth0": "eth0", "eth1": "", "ib0": "ib0:2", "ib1": "", "roce0": "roce0:1", "roce1": "", "0000:c1:00.0": "", "": "",
	} {
		if got := devicesOf(sysfs, nic, func(name string) bool { return name == "eth0" }); got != want {
			t.Errorf("%q gives %q", nic, got)
		}
	}
	if !hasAddress("lo") || hasAddress("nowhere0") {
		t.Error("only lo has an address")
	}
}

// inOwnProcess runs the test anew, since UCX reads its files once. It reports
// whether this is that run.
func inOwnProcess(t *testing.T, env ...string) bool {
	const marker = "UCX_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	needUCX(t)
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "UCX_") }), append(env, marker+"=1")...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func needUCX(t *testing.T) {
	if _, err := load(); err != nil {
		testenv.Missing(t, "UCX")
	}
}

func TestTheSitesChoiceStands(t *testing.T) {
	folder := t.TempDir()
	write(t, folder+"/ucx.conf", "\uFEFFUCX_TLS = tcp,posix\r\n# UCX_TCP_CONN_NB=n\r\nUCX_NET_DEVICES=lo\r\nUCX_RCACHE_ENABLE=y\r\n")
	if !inOwnProcess(t, "UCX_CONFIG_DIR="+folder) {
		return
	}
	n, err := Open("") // it would fail with the cache on and the hooks off
	if err != nil {
		t.Fatal(err)
	}
	defer n.Close()
	var resources []string
	for _, found := range resource.FindAllString(n.(*network).describe(), -1) {
		resources = append(resources, strings.TrimSpace(found[strings.LastIndex(strings.TrimSpace(found), " "):]))
	}
	if slices.Sort(resources); !slices.Equal(resources, []string{"posix/memory", "tcp/lo"}) || n.(*network).isPolled {
		t.Errorf("UCX uses %q", resources)
	}
	if readChoices("")["UCX_TCP_CONN_NB"] || os.Getenv("UCX_RCACHE_ENABLE") != "" {
		t.Error("a comment counts, or a setting stays in the environment")
	}
}

func TestATransportWithoutEventsIsPolled(t *testing.T) {
	const tcp = "#      resource 0  :  md 0  dev 0  flags -- tcp/eth0\n#      resource 1  :  md 1  dev 1  flags a- ud_mlx5/mlx5_0:1\n"
	if mustBePolled(tcp) || !mustBePolled(tcp+"#      resource 2  :  md 2  dev 2  flags -- srd/rdmap16s27:1\n") {
		t.Error("only srd needs polling")
	}
	n, _, woken := openPair(t, func(n *network) { n.isPolled = true })
	for range 3 {
		n.Arm(fabric.AllFrames)
		<-woken.wakes
	}
}

// listener takes all that a network has.
type listener struct {
	fabric.Receiver
	payloads []byte
	wakes    chan struct{}
}

func (l *listener) Frame(_ int, _ fabric.Header, payload []byte) {
	l.payloads = append(l.payloads, payload...)
}

func (l *listener) Wake() {
	select {
	case l.wakes <- struct{}{}:
	default:
	}
}

// openPair returns two started networks on loopback, and what the second one hears.
func openPair(t *testing.T, prepare func(*network)) (sender, receiver *network, heard *listener) {
	needUCX(t)
	t.Setenv("UCX_TLS", "tcp")
	t.Setenv("UCX_NET_DEVICES", "lo")
	heard = &listener{wakes: make(chan struct{}, 1)}
	var both [2]*network
	for id := range both {
		n, err := open(openDefaults, readChoices(""))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if n.receiver != nil {
				n.Close()
			}
		})
		prepare(n)
		n.Start(fabric.Member{ID: id}, heard)
		both[id] = n
	}
	return both[0], both[1], heard
}

// stall writes ones until the link is full, while the receiver reads nothing. It
// returns how many the link has taken.
func stall(sender, receiver *network, buffer []byte) (taken int) {
	link := sender.Connect(1, receiver.Address())
	for sender.Poll(); !link.Flushed(); sender.Poll() {
		receiver.Poll()
	}
	for refusals := 0; refusals < 1000; sender.Poll() {
		n, ok := link.Write(fabric.Header{Kind: fabric.Continued}, buffer, false)
		if taken += n; !ok {
			refusals++
		}
	}
	return taken + link.Recall()
}

func TestARecalledBufferIsNotReadAndCloseDeliversTheRest(t *testing.T) {
	sender, receiver, heard := openPair(t, func(*network) {})
	buffer := bytes.Repeat([]byte{1}, maxLoan)
	taken := stall(sender, receiver, buffer)
	clear(buffer)
	var hasClosed atomic.Bool
	go func() {
		defer hasClosed.Store(true)
		sender.Close()
	}()
	time.Sleep(20 * time.Millisecond) // a close that did not wait would be over
	for deadline := time.Now().Add(10 * time.Second); !hasClosed.Load() || len(heard.payloads) < taken && time.Now().Before(deadline); {
		receiver.Poll()
	}
	if ones := bytes.Count(heard.payloads, []byte{1}); len(heard.payloads) != taken || ones != taken {
		t.Errorf("of %d bytes, %d came, and %d unchanged", taken, len(heard.payloads), ones)
	}
}
