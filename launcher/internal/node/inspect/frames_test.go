package inspect

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/golaunch/golaunch/launcher/internal/base/display"
	"github.com/golaunch/golaunch/launcher/internal/wire"
)

func TestToolsOutputIsRead(t *testing.T) {
	for output, want := range map[string][]string{
		`TID 7:
#0  0x00007f1c2b8d2d10 pause
#1  0x00007f1c2b8d2d11 pthread_cond_wait@@GLIBC_2.3.2
#2  0x00007f1c2b8d2d12
#3  0x000055d0c0de1142 (anonymous namespace)::Grid<std::pair<int, int> >::swap(int, char const*) const
#4  0x000055d0c0de1156 main
#5  0x00007f1c2b82724a __libc_start_call_main
#6  0x000055d0c0de1071 _start
`: {"main", "Grid::swap", "pthread_cond_wait", "pause"},
		`[Thread debugging using libthread_db enabled]
0x00007f1c2b8d2d10 in pause () at pause.c:29
#0  0x00007f1c2b8d2d10 in __libc_pause () at ../sysdeps/unix/sysv/linux/pause.c:29
#1  inlined (x=...) at a.c:3
#2  <signal handler called>
#3  0x000055d0c0de1142 in sync.(*Mutex).Lock (m=...) at a.go:3
#4  0x000055d0c0de1156 in ?? ()
#5  0x00007f1c2b827305 in __libc_start_main_impl () from /lib/libc.so.6
[Inferior 1 (process 7) detached]
`: {"sync.(*Mutex).Lock", "inlined", "__libc_pause"},
		"eu-stack: dwfl_thread_getframes tid 7: Operation not permitted\n": nil,
	} {
		if got := display.Map(parseNumberedFrames(output, nil), func(f wire.Frame) string { return f.Function }); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCallSitesAreTheSameInEveryProcess(t *testing.T) {
	code := parseCodeMap(`55d0c0de1000-55d0c0de2000 r-xp 00001000 fe:00 12   /home/ada/my app (deleted)
7f1c2b800000-7f1c2b900000 r-xp 00026000 fe:00 34   /lib/libc.so.6
7ffd98b00000-7ffd98c00000 rw-p 00000000 00:00 0    [stack]
`)
	want := []wire.Frame{
		{Function: "main"},
		{Function: "solve", CalledFrom: wire.CallSite{Source: "my app.c:18", Addresses: []string{"my app+0x1156"}}},
		{Function: "pause", CalledFrom: wire.CallSite{Addresses: []string{"my app+0x1142", "libc.so.6+0x26012"}}},
	}
	for _, output := range []string{`TID 7:
#0  0x00007f1c2b8d2d10 pause
    ../sysdeps/pause.c:29:10
#1  0x00007f1c2b800012
#2  0x000055d0c0de1142 solve
    /home/ada/my app.c:9:5
#3  0x000055d0c0de1156 main
    /home/ada/my app.c:18:5
#4  0x000055d0c0de1071 _start
`, `#0  0x00007f1c2b8d2d10 in pause () from /lib/libc.so.6
#1  0x00007f1c2b800012 in ?? () from /lib/libc.so.6
#2  0x000055d0c0de1142 in solve (n=...) at my app.c:9
#3  0x000055d0c0de1156 in main () at src/my app.c:18
`} {
		if diff := cmp.Diff(want, parseNumberedFrames(output, code)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAToolsFailureIsExplained(t *testing.T) {
	for output, want := range map[string]string{
		"ptrace: Function not implemented.\nNo stack.\n":                                                                              "gdb failed: ptrace: Function not implemented.",
		"Cannot attach to process 4711: Input/output error\n\n[Inferior 1 detached]\n":                                                "gdb failed: Cannot attach to process PID: Input/output error",
		"Could not attach to process. Check /proc/sys/kernel/yama/ptrace_scope\nptrace: Inappropriate ioctl for device.\nNo stack.\n": "the kernel does not let gdb attach",
		"#0  0x0000556ef61061bb in ?? ()\n[Inferior 1 (process 4711) detached]\n":                                                     "gdb knows no function's name",
		"": "gdb ended without a stack or a reason",
	} {
		if got := explainFailure("gdb", output, 4711).Error(); !strings.HasPrefix(got, want) {
			t.Errorf("%q is explained as %q, want %q", output, got, want)
		}
	}
}
