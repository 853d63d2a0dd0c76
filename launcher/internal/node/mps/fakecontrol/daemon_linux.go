package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

type daemon struct {
	mu      sync.Mutex
	server  *exec.Cmd
	clients map[string]*client // by pid
}

type client struct {
	terminated bool
	gone       chan struct{}
}

func runDaemon() {
	fmt.Println("Starting control daemon using socket", socketPath())
	if os.Getenv("FAKE_MPS_FAULT") == "start" {
		fmt.Println("An instance of this daemon is already running")
		os.Exit(1)
	}
	time.Sleep(20 * time.Millisecond) // a client that did not wait would miss it
	listener := must(net.Listen("unixpacket", socketPath()))
	folder := must(os.Stat(os.Getenv("CUDA_MPS_PIPE_DIRECTORY")))
	note("daemon", os.Getpid(), os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), folder.Mode(), os.Getenv("CUDA_VISIBLE_DEVICES"))
	d := &daemon{clients: map[string]*client{}}
	for {
		go d.converse(must(listener.Accept()))
	}
}

func (d *daemon) converse(peer net.Conn) {
	defer peer.Close()
	for packet := make([]byte, 256); ; {
		n, err := peer.Read(packet)
		if err != nil {
			return
		}
		words := strings.Fields(string(packet[:n]))
		if words[0] == os.Getenv("FAKE_MPS_FAULT") {
			time.Sleep(time.Hour)
		}
		fmt.Fprint(peer, ">", d.answer(words))
		if words[0] == "hello" {
			_, err := peer.Read(packet)
			d.leave(words[1], err == nil)
			return
		}
	}
}

func (d *daemon) leave(pid string, saidGoodbye bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !saidGoodbye && !d.clients[pid].terminated {
		note("corrupted", pid)
	}
	close(d.clients[pid].gone)
	delete(d.clients, pid)
}

func (d *daemon) answer(words []string) (lines string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch words[0] {
	case "hello":
		d.clients[words[1]] = &client{gone: make(chan struct{})}
		d.startServer()
	case "start_server":
		d.startServer()
	case "get_server_list":
		if d.server != nil {
			return fmt.Sprintln(d.server.Process.Pid)
		}
	case "get_client_list":
		if !d.isServer(words[1]) {
			return "Server " + words[1] + " not found\n"
		}
		for pid := range d.clients {
			lines += pid + "\n"
		}
	case "terminate_client":
		c := d.clients[words[2]]
		if c == nil || !d.isServer(words[1]) {
			return "Invalid process " + words[2] + "!\n1\n"
		}
		if c.terminated {
			d.await(c)
		}
		c.terminated = true
		note("terminated", words[2])
		return "0\n"
	case "quit":
		d.quit()
	default:
		return fmt.Sprintf("Unknown command %q\n", words[0])
	}
	return lines
}

func (d *daemon) await(c *client) {
	d.mu.Unlock()
	defer d.mu.Lock()
	<-c.gone
}

func (d *daemon) isServer(pid string) bool {
	return d.server != nil && pid == fmt.Sprint(d.server.Process.Pid)
}

func (d *daemon) startServer() {
	if d.server != nil {
		return
	}
	d.server = exec.Command(must(os.Executable()), "server")
	d.server.Stdin = os.Stdin
	must(0, d.server.Start())
	note("server", d.server.Process.Pid)
}

func (d *daemon) quit() {
	for _, c := range d.clients {
		d.await(c)
	}
	if d.server != nil {
		_ = d.server.Process.Kill()
		_ = d.server.Wait()
	}
	note("quit")
	os.Exit(0)
}
