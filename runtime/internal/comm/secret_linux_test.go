package comm

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golaunch/golaunch/internal/testenv"
	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
	"github.com/golaunch/golaunch/runtime/internal/comm/shm"
	"github.com/golaunch/golaunch/runtime/internal/comm/ucx"
)

type recorder struct{ payloads []string }

func (r *recorder) Frame(_ int, _ fabric.Header, payload []byte) {
	r.payloads = append(r.payloads, string(payload))
}

func (*recorder) Fill(int, int, func([]byte) bool) {}
func (*recorder) Lost(int, error)                  {}
func (*recorder) Wake()                            {}

func TestANetworkDropsWhatLacksTheSecret(t *testing.T) {
	t.Setenv("UCX_TLS", "tcp")
	t.Setenv("UCX_NET_DEVICES", "")
	for name, open := range map[string]func() (fabric.Network, error){
		"shm": func() (fabric.Network, error) { return shm.Listen() },
		"ucx": func() (fabric.Network, error) { return ucx.Open("lo") },
	} {
		t.Run(name, func(t *testing.T) {
			var networks []fabric.Network
			var heard recorder
			defer func() {
				var closing sync.WaitGroup // each waits for the others to take what it has sent
				for _, network := range networks {
					closing.Go(network.Close)
				}
				closing.Wait()
			}()
			// The stranger poses as the member, and writes first.
			for _, member := range []fabric.Member{{ID: 0, Secret: fabric.Secret{1}}, {ID: 1, Secret: fabric.Secret{2}}, {ID: 1, Secret: fabric.Secret{1}}} {
				network, err := open()
				if err != nil && strings.Contains(err.Error(), "libucx0") {
					testenv.Missing(t, "UCX")
				} else if err != nil {
					t.Fatal(err)
				}
				network.Start(member, &heard)
				networks = append(networks, network)
			}
			until := func(done func() bool) {
				for deadline := time.Now().Add(time.Minute); ; {
					isDone := done()
					for _, network := range networks {
						network.Check()
						network.Poll()
					}
					if isDone {
						return
					}
					if time.Now().After(deadline) {
						t.Fatal("the networks make no progress")
					}
				}
			}
			for i, text := range []string{"stranger", "member"} {
				link := networks[i+1].Connect(0, networks[0].Address())
				until(func() bool {
					_, ok := link.Write(fabric.Header{Kind: 1, Size: len(text)}, []byte(text), false)
					return ok
				})
				until(link.Flushed)
			}
			until(func() bool { return len(heard.payloads) > 0 })
			if !slices.Equal(heard.payloads, []string{"member"}) {
				t.Errorf("heard %q", heard.payloads)
			}
		})
	}
}
