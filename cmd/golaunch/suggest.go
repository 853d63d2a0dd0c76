package main

import (
	"strings"

	"github.com/golaunch/golaunch/internal/spelling"
)

// foreign maps other launchers' flags to ours.
func foreign(name string) string {
	switch name {
	case "n", "np", "c", "ntasks", "nodes", "nnodes":
		return "-nl"
	case "ppn", "npernode", "ntasks-per-node", "nproc-per-node":
		return "--locales-per-node"
	case "host":
		return "--hosts"
	case "f", "machinefile":
		return "--hostfile"
	case "x", "e", "genv", "export":
		return "--env"
	case "l", "tag-output", "prepend-rank":
		return "--label"
	case "wdir", "wd":
		return "--chdir"
	case "t", "time", "timeout":
		return "--time-limit"
	case "p":
		return "--partition"
	}
	return ""
}

// suggest says what an unknown flag may have meant.
func (c *command) suggest(word string) string {
	name := strings.ReplaceAll(strings.ToLower(strings.TrimLeft(word, "-")), "_", "-")
	name = strings.TrimRight(name, "0123456789") // as in -np4
	meant := foreign(name)
	if word == "-H" {
		meant = "--hosts"
	}
	if meant == "" {
		spellings := map[string]string{"nl": "-nl"}
		names := []string{"nl"}
		for _, o := range c.options() {
			lower := strings.ToLower(o.name)
			spellings[lower], names = o.spelling(), append(names, lower)
		}
		meant = spellings[spelling.Nearest(name, names)]
	}
	if meant == "" {
		return "see --help"
	}
	return "did you mean " + meant + "?"
}
