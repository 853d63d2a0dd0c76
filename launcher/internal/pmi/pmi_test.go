package pmi

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

const spawnBlock = "mcmd=spawn\nnprocs=1\nexecname=a b\ntotspawns=2\nspawnssofar=%\n\nendcmd\n"

var dialogue = [][2]string{
	{"cmd=init pmi_version=2 pmi_subversion=0\n", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=-1\n"},
	{"cmd=init pmi_version=1 pmi_subversion=1\n", "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n"},
	{"cmd=get_maxes\n", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n"},
	{"cmd=get_appnum\n", "cmd=appnum rc=0 appnum=0\n"},
	{"cmd=get_universe_size\n", "cmd=universe_size rc=0 size=10\n"},
	{"cmd=get_my_kvsname\n", "cmd=my_kvsname rc=0 kvsname=job\n"},
	{"cmd=get kvsname=job key=PMI_process_mapping\n", "cmd=get_result rc=0 value=(vector,(0,2,4),(2,1,2))\n"},
	{"cmd=get kvsname=job key=k\n", "cmd=get_result rc=-1 msg=key_not_found\n"},
	{"cmd=put kvsname=job key=k value=a b=c\n", "cmd=put_result rc=0\n"},
	{"cmd=get kvsname=job key=k\n", "cmd=get_result rc=0 value=a b=c\n"},
	{"cmd=put key=k value=" + strings.Repeat("v", 1025) + "\n", "cmd=put_result rc=-1 msg=bad_key_or_value_length\n"},
	{"cmd=publish_name service=s port=p\n", "cmd=publish_result rc=-1 msg=golaunch_has_no_name_service\n"},
	{strings.Replace(spawnBlock, "%", "1", 1), ""},
	{strings.Replace(spawnBlock, "%", "2", 1), "cmd=spawn_result rc=-1 msg=golaunch_cannot_spawn\n"},
	{"cmd=barrier_in\n", ""},
	{"cmd=finalize\n", "cmd=finalize_ack rc=0\n"},
}

func newTestServer() *Server { return NewServer("job", 10, 2, Mapping([]int{4, 4, 2})) }

func TestDialogue(t *testing.T) {
	s := newTestServer()
	for _, step := range dialogue {
		if effects, err := s.Feed(1, []byte(step[0])); err != nil || string(effects.Reply) != step[1] {
			t.Errorf("%.50q gave %q, %v; want %q", step[0], effects.Reply, err, step[1])
		}
	}
}

func TestValuesCrossNodes(t *testing.T) {
	here, there := newTestServer(), newTestServer()
	effects, _ := here.Feed(0, []byte("cmd=put key=k value=v\ncmd=barrier_in\n"))
	there.Store(effects.Puts)
	got, _ := there.Feed(0, []byte("cmd=get key=k\n"))
	if !effects.Entered || !bytes.HasSuffix(got.Reply, []byte("value=v\n")) || string(here.Release()) != "cmd=barrier_out rc=0\n" {
		t.Errorf("%+v, then %q", effects, got.Reply)
	}
}

func TestAbortCodes(t *testing.T) {
	for field, want := range map[string]int{"exitcode=17": 17, "exitcode=0": 0, "exitcode=256": 1, "exitcode=-1": 255, "": 1, "exitcode=3 error_msg=out of cheese": 3} {
		if effects, err := newTestServer().Feed(0, []byte("cmd=abort "+field+"\n")); err != nil || !effects.Aborted || effects.Code != want {
			t.Errorf("%q gave %+v, %v", field, effects, err)
		}
	}
}

func TestMisuse(t *testing.T) {
	for input, want := range map[string]string{
		strings.Repeat("x", 5000):          "limit of 4096",
		"hello\n":                          "key=value",
		"cmd=dance\n":                      "not a PMI-1 request",
		"cmd=barrier_in\ncmd=barrier_in\n": "second",
	} {
		if _, err := newTestServer().Feed(0, []byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v", input, err)
		}
	}
}

func TestAMappingTooLongIsLeftOut(t *testing.T) {
	if got := Mapping(slices.Repeat([]int{1, 2}, 200)); got != "" {
		t.Error(got)
	}
}

func TestBarrierFindsTheAbsentee(t *testing.T) {
	b := NewBarrier(2)
	b.Enter(0)
	b.Exit(0)
	if _, found := b.Absentee(); found || !b.Enter(1) {
		t.Fatal("a locale that entered before it exited holds up nobody")
	}
	if _, found := b.Absentee(); found {
		t.Fatal("nobody waits")
	}
	b.Enter(1)
	if locale, found := b.Absentee(); !found || locale != 0 {
		t.Fatal("locale 1 waits for locale 0")
	}
}

// FuzzFeed checks that it does not matter how the input is cut into reads.
func FuzzFeed(f *testing.F) {
	for _, step := range dialogue {
		f.Add([]byte(step[0]), uint8(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		whole, wholeErr := newTestServer().Feed(0, data)
		var reply []byte
		var err error
		s := newTestServer()
		for piece := range slices.Chunk(data, int(size)+1) {
			var effects Effects
			effects, err = s.Feed(0, piece)
			if reply = append(reply, effects.Reply...); err != nil {
				break
			}
		}
		if !bytes.Equal(reply, whole.Reply) || (err == nil) != (wholeErr == nil) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", whole.Reply, wholeErr, reply, err)
		}
	})
}
