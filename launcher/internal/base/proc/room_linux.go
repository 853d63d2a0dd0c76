package proc

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/launcher/internal/base/exit"
)

// processLimit is a limit on processes, of which each thread counts as one.
type processLimit struct {
	name      string
	max, used int
}

func (l processLimit) room() int { return l.max - l.used }

var noLimit = processLimit{max: math.MaxInt}

// CheckRoom returns an error if a limit on processes is known to leave no room
// for this process's threads and so many others. Go's runtime would crash there.
func CheckRoom(others int) error {
	limit := tightestLimit(OwnThreads() + others)
	if limit.room() >= OwnThreads()+others {
		return nil // the usual case, which need not read /proc
	}
	_, running := threadsOf("self")
	needed := max(OwnThreads()-running, 0) + others
	if limit.room() >= needed {
		return nil
	}
	return exit.Errorf(exit.Broken, "too many processes: %s is %d, and golaunch needs at least %d to go on, since threads count too; raise that limit",
		limit.name, limit.max, limit.used+needed)
}

// tightestLimit may count too many as used, as long as that leaves enough room.
func tightestLimit(enough int) processLimit {
	tightest := userLimit(enough)
	for _, folder := range limitedCgroups() {
		limit := processLimit{name: fmt.Sprintf("the cgroup's limit (%s/pids.max)", folder), max: readCount(folder + "/pids.max"), used: readCount(folder + "/pids.current")}
		if limit.max > 0 && limit.room() < tightest.room() {
			tightest = limit
		}
	}
	return tightest
}

func userLimit(enough int) processLimit {
	var resource unix.Rlimit
	var system unix.Sysinfo_t
	if unix.Getrlimit(unix.RLIMIT_NPROC, &resource) != nil || resource.Cur > math.MaxInt32 || os.Getuid() == 0 || unix.Sysinfo(&system) != nil {
		return noLimit
	}
	// The whole machine's count costs nothing, and nearly always settles it.
	limit := processLimit{name: "the user's limit (ulimit -u)", max: int(resource.Cur), used: int(system.Procs)}
	if limit.room() < enough {
		limit.used = threadsOfUser()
	}
	return limit
}

// threadsOfUser misses the threads that /proc does not show, as in another container.
func threadsOfUser() (total int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		if user, threads := threadsOf(entry.Name()); user == os.Getuid() {
			total += threads
		}
	}
	return total
}

// threadsOf takes a name in /proc. A folder has a link for each one in it, and two more.
func threadsOf(process string) (user, threads int) {
	var tasks unix.Stat_t
	if unix.Stat("/proc/"+process+"/task", &tasks) != nil {
		return -1, 0
	}
	return int(tasks.Uid), int(tasks.Nlink) - 2
}

// limitedCgroups are the folders of those cgroups above this process that limit processes.
var limitedCgroups = sync.OnceValue(func() []string {
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	return findLimitedCgroups("/sys/fs/cgroup", string(cgroups))
})

func findLimitedCgroups(mount, cgroups string) (folders []string) {
	for line := range strings.Lines(cgroups) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(line, ":")
		if controllers != "pids" && controllers != "" { // which is cgroup v2
			continue
		}
		for path = filepath.Join("/", path); ; path = filepath.Dir(path) {
			if folder := filepath.Join(mount, controllers, path); readCount(folder+"/pids.max") > 0 {
				folders = append(folders, folder)
			}
			if path == "/" {
				break
			}
		}
	}
	return folders
}

// readCount returns 0 for a file that is missing, or says "max".
func readCount(path string) int {
	text, _ := os.ReadFile(path)
	count, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return count
}

// isCrowded reports whether a job of modest size might use up a limit on processes.
func isCrowded() bool {
	const roomy = 2048
	return tightestLimit(roomy).room() < roomy
}
