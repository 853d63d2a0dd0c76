package inspect

import (
	"slices"
	"testing"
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
		if got := parseNumberedFrames(output); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
