package topology

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// machineRoot is the folder that holds a machine's sys/, proc/ and dev/: empty
// for the running one. Kernels, sandboxes and snapshots all leave files out,
// so a file that cannot be read counts as unknown, not as an error.
type machineRoot string

// read returns the start of a small file, trimmed, or "". A launch reads
// several for each core, and os.ReadFile takes twice the system calls.
func (root machineRoot) read(path string) string {
	fd, err := syscall.Open(string(root)+path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var buffer [8192]byte // a mask of MaxCPUs takes 4,608
	size, err := syscall.Read(fd, buffer[:])
	if err != nil {
		return ""
	}
	return strings.Trim(string(buffer[:size]), " \t\r\n\x00")
}

func (root machineRoot) number(path string) (int, bool) {
	number, err := strconv.Atoi(root.read(path))
	return number, err == nil
}

func (root machineRoot) exists(path string) bool {
	return syscall.Access(string(root)+path, 0) == nil
}

// mayUse also answers for a device cgroup, without waking the device as opening it would.
func (root machineRoot) mayUse(device string) bool {
	const readWrite = 4 | 2
	return syscall.Access(string(root)+device, readWrite) == nil
}

// names returns a folder's entries, sorted.
func (root machineRoot) names(folder string) []string {
	entries, _ := os.ReadDir(string(root) + folder)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// numbered returns N for each entry named prefixN, ascending.
func (root machineRoot) numbered(folder, prefix string) []int {
	var numbers []int
	for _, name := range root.names(folder) {
		if digits, ok := strings.CutPrefix(name, prefix); ok && isDigits(digits) {
			if number, err := strconv.Atoi(digits); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
	slices.Sort(numbers)
	return numbers
}

// cpus returns the set in the first of a folder's files that has one. Files
// named "...list" hold lists, and the others masks.
func (root machineRoot) cpus(folder string, files ...string) CPUSet {
	for _, file := range files {
		parse := parseCPUMask
		if strings.HasSuffix(file, "list") {
			parse = ParseCPUSet
		}
		if text := root.read(folder + file); text != "" {
			if cpus, err := parse(text); err == nil {
				return cpus
			}
		}
	}
	return CPUSet{}
}

// loadSysfs reads a copy of a machine's /sys. Its cgroups and drivers describe
// a moment that has passed, so all the hardware counts.
func loadSysfs(folder string) (*Node, error) {
	root := machineRoot(folder)
	if !root.exists(cpuFolder) {
		return nil, errors.New("the folder has no sys/devices/system/cpu; give the one that holds sys/")
	}
	online, err := root.onlineCPUs()
	if err != nil {
		return nil, err
	}
	s := root.surveyCPUs(online)
	s.model = root.cpuModel()
	s.gpus, s.nics = root.pciDevices(false)
	for i := range s.gpus {
		root.addDriverInformation(&s.gpus[i])
	}
	s.gpus = root.splitIntelCards(s.gpus)
	numberGPUs(s.gpus)
	return s.node()
}
