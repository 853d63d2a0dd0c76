// Command golaunch-nvml prints, as JSON, the NVIDIA GPUs and MIG instances that
// this process may use. golaunch runs it so as to stay static and free of cgo.
//
// The output is {"gpus": [...]}, with entries as in a saved topology, and
// "warnings" about any GPU that was left out because it has failed.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

// gpu repeats the keys of topology.GPU. Importing that package would add its
// start-up time to every launch on a node with GPUs.
type gpu struct {
	PCI    string `json:"pci"`
	Vendor string `json:"vendor"`
	UUID   string `json:"uuid"`
	Index  int    `json:"index"`
	Parent string `json:"parent,omitempty"`
	Model  string `json:"model,omitempty"`
	Memory uint64 `json:"memory,omitempty"`
}

type inventory struct {
	GPUs     []gpu    `json:"gpus"`
	Warnings []string `json:"warnings,omitempty"`
}

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "golaunch-nvml takes no arguments; it prints this node's NVIDIA GPUs for golaunch")
		os.Exit(2)
	}
	found, err := discover()
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(found)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "golaunch-nvml:", err)
		os.Exit(1)
	}
}
