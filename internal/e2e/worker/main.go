//go:build linux

// Command worker is the locale that the end-to-end tests launch, and the init
// process of their QEMU guest.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/e2e/lines"
)

func main() {
	id, _ := strconv.Atoi(os.Getenv("GOLAUNCH_LOCALE_ID"))
	if os.Getpid() == 1 {
		runGuest()
	}
	switch os.Args[1] {
	case "report", "brief-report":
		report(id, os.Args[1] != "report")
	case "meet":
		meet(os.Args[2])
		report(id, true)
	case "lines":
		lines.Write(os.Stdout, id)
	case "ask-socket":
		askSocket(os.Args[2])
	case "count-signals":
		countSignals(id, os.Args[2])
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// report prints where the kernel has put this process.
func report(id int, brief bool) {
	const size = 4 << 20
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)
	check(err)
	copy(memory, bytes.Repeat([]byte{1}, size))
	status, err := os.ReadFile("/proc/self/status")
	check(err)
	host, err := os.Hostname()
	check(err)
	r := lines.Report{ID: id, Host: host, Env: map[string]string{}}
	r.CPUs = string(regexp.MustCompile(`Cpus_allowed_list:\s*(\S+)`).FindSubmatch(status)[1])
	for _, entry := range os.Environ() {
		// Other launchers tear long lines.
		if key, value, _ := strings.Cut(entry, "="); !brief || strings.HasPrefix(key, "GOLAUNCH_") {
			r.Env[key] = value
		}
	}
	maps, _ := os.ReadFile("/proc/self/numa_maps") // absent from kernels without NUMA
	if line := regexp.MustCompile(fmt.Sprintf(`(?m)^%x (\S+).*`, &memory[0])).FindSubmatch(maps); line != nil {
		r.Policy = string(line[1])
		for _, pages := range regexp.MustCompile(` N(\d+)=`).FindAllSubmatch(line[0], -1) {
			node, _ := strconv.Atoi(string(pages[1]))
			r.PagesOn = append(r.PagesOn, node)
		}
	}
	check(json.NewEncoder(os.Stdout).Encode(r))
}

// countSignals prints each USR1 and USR2, and ends once no more come.
func countSignals(id int, dir string) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	check(os.WriteFile(fmt.Sprintf("%s/ready.%d", dir, id), nil, 0o666))
	for wait := time.Hour; ; wait = 1500 * time.Millisecond {
		select {
		case received := <-signals:
			fmt.Println(id, received)
		case <-time.After(wait):
			return
		}
	}
}

// askSocket sends an empty request to a Unix socket, and prints any answer.
func askSocket(name string) {
	conn, err := net.Dial("unix", name)
	check(err)
	fmt.Fprintln(conn, "{}")
	_, _ = io.Copy(os.Stdout, conn)
}

// runGuest runs each line of /commands, frames its output, and powers off.
func runGuest() {
	for dir, kind := range map[string]string{"/proc": "proc", "/sys": "sysfs", "/dev": "devtmpfs"} {
		check(os.MkdirAll(dir, 0o755))
		check(syscall.Mount(kind, dir, kind, 0, ""))
	}
	commands, err := os.ReadFile("/commands")
	check(err)
	for command := range strings.Lines(string(commands)) {
		words := strings.Fields(command)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Env, cmd.Stderr = []string{}, os.Stdout
		out, err := cmd.Output()
		fmt.Printf("\n<<<%s>>>error: %v\n", out, err)
	}
	// The serial line must drain before the power goes.
	_ = unix.IoctlSetInt(unix.Stdout, unix.TCSBRK, 1)
	check(syscall.Reboot(syscall.LINUX_REBOOT_CMD_POWER_OFF))
}
