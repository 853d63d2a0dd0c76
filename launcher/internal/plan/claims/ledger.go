// Package claims keeps one user's jobs on a machine apart, with no daemon.
//
// Each claim is a file in one folder, locked by the process that holds it. The
// kernel drops the lock when that process ends, however it ends, so a file that
// is not locked means nothing and the next reader removes it. A lock on the
// folder makes reading the claims and adding one a single step.
package claims

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/proc"
	"github.com/golaunch/golaunch/topology"
)

// EnvDir names the variable that moves the claims to another folder.
const EnvDir = "GOLAUNCH_CLAIMS_DIR"

const (
	// defaultDir is always on the machine itself, and the same for all of a user's jobs, unlike TMPDIR.
	defaultDir = "/dev/shm"
	extension  = ".claim"
	// lockPatience bounds the wait for a launcher that was stopped while it had the folder.
	lockPatience = 3 * time.Second
)

// record is what one job holds.
type record struct {
	PID  int
	CPUs topology.CPUSet `json:",omitzero"`
	GPUs []string        `json:",omitempty"`

	SlurmJob   string   `json:",omitempty"`
	Nodes      []string `json:",omitempty"`
	WholeNodes bool     `json:",omitempty"`
}

// Claim is held until Release, or until the process ends. It may be nil.
type Claim struct {
	file *os.File
	path string
}

// Release ends the claim, and removes the folder if no other is left.
func (c *Claim) Release() {
	if c == nil || c.file == nil {
		return
	}
	// What cannot be removed is not locked, and so harmless.
	_ = os.Remove(c.path)
	_ = c.file.Close()
	_ = os.Remove(filepath.Dir(c.path))
	c.file = nil
}

// update calls choose with the other jobs' claims and holds what it returns,
// unless that is nil. choose may be called again.
func update(dir string, choose func(others []record) *record) (*Claim, error) {
	host, _ := os.Hostname() // containers and test clusters share a folder
	path := filepath.Join(cmp.Or(dir, defaultDir), fmt.Sprintf("golaunch-claims-%d-%s", os.Getuid(), strings.ReplaceAll(host, "/", "_")))
	deadline := time.Now().Add(lockPatience)
	for {
		claim, err := tryUpdate(path, choose)
		// The folder is busy, or the last job to end has just removed it.
		again := errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, errFolderGone)
		switch {
		case err == nil:
			return claim, nil
		case !again:
			return nil, fmt.Errorf("%s: %w; name another folder in %s", path, err, EnvDir)
		case time.Now().After(deadline):
			return nil, fmt.Errorf("another golaunch has kept %s locked for %v; resume or end it", path, lockPatience)
		}
		time.Sleep(time.Millisecond)
	}
}

var errFolderGone = errors.New("the folder was removed")

func tryUpdate(path string, choose func([]record) *record) (claim *Claim, err error) {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), unix.Mkdir(path, 0o700)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = errFolderGone
		}
	}()
	folder, err := lockFolder(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	// A child that is forked meanwhile would keep the lock until it execs.
	defer unix.Flock(int(folder.Fd()), unix.LOCK_UN) //nolint:errcheck // closing unlocks too
	others, err := readLive(folder)
	if err != nil {
		return nil, err
	}
	mine := choose(withoutAncestors(others))
	if mine == nil {
		_ = unix.Rmdir(path) // fails if it holds claims
		return nil, nil
	}
	return add(folder, mine)
}

func lockFolder(path string) (*os.File, error) {
	folder, err := openAt(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	var status unix.Stat_t
	if err = unix.Fstat(int(folder.Fd()), &status); err == nil && int(status.Uid) != os.Geteuid() {
		err = errors.New("it belongs to another user")
	}
	if err == nil {
		err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

func openAt(folder int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(folder, name, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// readLive returns the claims that are held, and removes the others.
func readLive(folder *os.File) ([]record, error) {
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	var live []record
	for _, name := range names {
		if !strings.HasSuffix(name, extension) {
			continue
		}
		file, err := openAt(int(folder.Fd()), name, unix.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) { // just released
			continue
		} else if err != nil {
			return nil, err
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
			_ = unix.Unlinkat(int(folder.Fd()), name, 0)
		} else {
			live = append(live, record{})
			err = json.NewDecoder(io.LimitReader(file, 1<<24)).Decode(&live[len(live)-1])
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return live, nil
}

func add(folder *os.File, mine *record) (*Claim, error) {
	mine.PID = os.Getpid()
	name := strconv.Itoa(mine.PID) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36) + extension
	file, err := openAt(int(folder.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	claim := &Claim{file: file, path: filepath.Join(folder.Name(), name)}
	if err := cmp.Or(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), json.NewEncoder(file).Encode(mine)); err != nil {
		claim.Release()
		return nil, err
	}
	return claim, nil
}

// withoutAncestors drops the claims of the jobs that this one runs inside. What
// they hold is what this job has to divide.
func withoutAncestors(claims []record) []record {
	if os.Getenv(contract.EnvLocaleID) == "" {
		return claims
	}
	for pid := os.Getppid(); pid > 1 && len(claims) > 0; {
		claims = slices.DeleteFunc(claims, func(r record) bool { return r.PID == pid })
		process, err := proc.Stat(pid)
		if err != nil {
			break
		}
		pid = process.Parent
	}
	return claims
}
