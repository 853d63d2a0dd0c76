package room

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// limit is one bound on the memory of a process, which others may share.
type limit struct {
	// Cgroup is the inode of a cgroup's folder, or 0 for the whole node.
	Cgroup uint64
	Free   int
}

// unlimited leaves room to add a few such numbers.
const unlimited = math.MaxInt / 8

// readLimits returns those that the kernel tells of. Root is "/" but for tests.
func readLimits(root string) (limits []limit) {
	node := readTable(filepath.Join(root, "proc/meminfo"))
	freeSwap := node["SwapFree:"] << 10
	if available, known := node["MemAvailable:"]; known {
		limits = append(limits, limit{Free: available<<10 + freeSwap})
	}
	cgroups, _ := os.ReadFile(filepath.Join(root, "proc/self/cgroup"))
	for line := range strings.Lines(string(cgroups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		free := freeInV2
		if controllers == "memory" {
			free = freeInV1
		} else if controllers != "" {
			continue
		}
		// Slurm sets its limits higher up, and a container may show only the top.
		for path = filepath.Join("/", path); ; path = filepath.Dir(path) {
			folder := filepath.Join(root, "sys/fs/cgroup", controllers, path)
			if bytes := free(folder, freeSwap); bytes < unlimited {
				limits = append(limits, limit{inode(folder), max(bytes, 0)})
			}
			if path == "/" {
				break
			}
		}
	}
	return limits
}

// freeInV2 counts cached files as free, since the kernel gives them up.
func freeInV2(folder string, freeSwap int) int {
	unused := readUnused(folder, "memory.max", "memory.current")
	if unused == unlimited {
		return unlimited
	}
	stat := readTable(filepath.Join(folder, "memory.stat"))
	cached := stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"]
	return unused + cached + min(freeSwap, readUnused(folder, "memory.swap.max", "memory.swap.current"))
}

// freeInV1 differs in that the second limit is on memory and swap together.
func freeInV1(folder string, freeSwap int) int {
	unused := readUnused(folder, "memory.limit_in_bytes", "memory.usage_in_bytes")
	if unused == unlimited {
		return unlimited
	}
	if readNumber(folder, "memory.swappiness") == 0 {
		freeSwap = 0
	}
	stat := readTable(filepath.Join(folder, "memory.stat"))
	cached := stat["total_active_file"] + stat["total_inactive_file"]
	return cached + min(unused+freeSwap, readUnused(folder, "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"))
}

func readUnused(folder, limitFile, usageFile string) int {
	most := readNumber(folder, limitFile)
	if most == unlimited {
		return unlimited
	}
	if used := readNumber(folder, usageFile); used != unlimited {
		return most - used
	}
	return most
}

// readNumber gives unlimited for "max", and for a file that is missing.
func readNumber(folder, file string) int {
	text, _ := os.ReadFile(filepath.Join(folder, file))
	number, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return unlimited
	}
	return min(number, unlimited)
}

// readTable reads lines that begin with a name and a number.
func readTable(path string) map[string]int {
	text, _ := os.ReadFile(path)
	table := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			table[fields[0]], _ = strconv.Atoi(fields[1])
		}
	}
	return table
}

func inode(folder string) uint64 {
	var stat syscall.Stat_t
	_ = syscall.Stat(folder, &stat) // its files were just read
	return stat.Ino
}
