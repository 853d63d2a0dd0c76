// Command fakecontrol plays nvidia-cuda-mps-control, its server and a CUDA program,
// for tests on machines without a GPU and of what would harm a real one. It
// answers as driver 580's does.
//
//	fakecontrol -f           the daemon
//	fakecontrol              sends it the commands on stdin
//	fakecontrol client TIME  has work in flight for that long, under a daemon if it finds one
//	fakecontrol plain TIME   does so too, and dies of USR1 as a program in C does
//	fakecontrol query TIME   starts the driver for that long, but opens no context
//
// What happens is appended to the file "events" in the folder $FAKE_MPS. A client
// that dies with work in flight is noted as "corrupted". $FAKE_MPS_FAULT may be
// "start", or the name of a command that then never ends.
package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 0:
		sendCommands()
	case args[0] == "-f":
		runDaemon()
	case args[0] == "server":
		time.Sleep(time.Hour) // like the real one, it outlives its daemon
	case args[0] == "plain":
		// Go catches every signal, and has no call that undoes that.
		var defaultAction [8]uint64
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGUSR1), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
		fallthrough
	case args[0] == "client", args[0] == "query":
		runClient(must(time.ParseDuration(args[1])), args[0] != "query")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}

func note(words ...any) {
	events := must(os.OpenFile(filepath.Join(os.Getenv("FAKE_MPS"), "events"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666))
	defer events.Close()
	fmt.Fprintln(events, words...)
}

func socketPath() string { return filepath.Join(os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), "control") }

// exchange sends one packet and returns the answer without its leading mark,
// which keeps a packet from being empty.
func exchange(daemon net.Conn, line string) string {
	must(daemon.Write([]byte(line)))
	answer := make([]byte, 1<<16)
	n, _ := daemon.Read(answer)
	return string(answer[min(1, n):n])
}

func sendCommands() {
	daemon, err := net.Dial("unixpacket", socketPath())
	if err != nil {
		fmt.Println("Cannot find MPS control daemon process")
		os.Exit(1)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Print(exchange(daemon, lines.Text()))
	}
}

func runClient(work time.Duration, withContext bool) {
	if daemon, err := net.Dial("unixpacket", socketPath()); err == nil {
		exchange(daemon, fmt.Sprint("hello ", os.Getpid()))
		defer fmt.Fprint(daemon, "goodbye")
	}
	device := must(os.OpenFile(filepath.Join(os.Getenv("FAKE_MPS"), "nvidia-uvm"), os.O_CREATE|os.O_RDWR, 0o666))
	defer device.Close()
	if withContext {
		must(syscall.Mmap(int(device.Fd()), 0, 4096, syscall.PROT_READ, syscall.MAP_SHARED))
	}
	note("working", os.Getpid())
	time.Sleep(work)
}
