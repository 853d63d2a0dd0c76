package agent

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// findPort returns a TCP port that is free now.
func findPort() (int, error) {
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// reservePorts returns TCP ports that will stay free for a farm's whole life. Where
// it can, it takes them from below the range that the kernel hands out by itself.
func reservePorts(count int) (ports []int, err error) {
	const lowest, leastChoice, highest, mostDevices = 10240, 8192, 65535, 64
	if count == wire.OneForEachCPU {
		count = max(runtime.NumCPU(), mostDevices)
	}
	end := 0
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	if _, _ = fmt.Sscan(string(text), &end); end < lowest+leastChoice {
		end = highest
	}
	for _, offset := range rand.Perm(end - lowest) {
		if len(ports) == count {
			return ports, nil
		}
		if reserve(lowest + offset) {
			ports = append(ports, lowest+offset)
		}
	}
	return nil, errors.New("too few TCP ports, or descriptors, are free to give each partition's tasks a port; use fewer partitions, or raise ulimit -n")
}

// reserve keeps other agents off a port by holding its number for UDP until this
// one exits. A program can still take it for TCP.
func reserve(port int) (reserved bool) {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return false
	}
	defer listener.Close()
	marker, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	if unix.Bind(marker, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) != nil {
		_ = unix.Close(marker)
		return false
	}
	return true
}
