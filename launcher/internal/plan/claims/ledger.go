// Package claims keeps one user's jobs on a machine apart, with no daemon.
//
// Each claim is a file in one folder, locked by the process that holds it. The
// kernel drops the lock when that process ends, however it ends, so a file that
// is not locked means nothing and the next reader removes it. A lock on the
// folder makes reading the claims and adding one a single step.
package claims

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// record is what one job holds, or waits for. Other releases read it too, so a
// record that holds nothing names no CPU, GPU or node.
type record struct {
	PID  int
	CPUs topology.CPUSet `json:",omitzero"`
	GPUs []string        `json:",omitempty"`

	SlurmJob   string   `json:",omitempty"`
	Nodes      []string `json:",omitempty"`
	WholeNodes bool     `json:",omitempty"`

	waiter // only under --wait

	path string
}

// Claim is one job's record. It is held until Release, or until the process ends.
// Release may be called from any goroutine, and on nil.
type Claim struct {
	folder   string
	released chan struct{}

	mu   sync.Mutex
	file *os.File // nil while there is no record
	path string
	text []byte
}

func newClaim(dir string) *Claim {
	host, _ := os.Hostname() // containers and test clusters share a folder
	name := fmt.Sprintf("golaunch-claims-%d-%s", os.Getuid(), strings.ReplaceAll(host, "/", "_"))
	return &Claim{folder: filepath.Join(cmp.Or(dir, defaultDir), name), released: make(chan struct{})}
}

// Release ends the claim and any wait for it, and removes the folder if no other is left.
func (c *Claim) Release() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isReleased() {
		close(c.released)
	}
	if c.file != nil {
		c.dropRecord()
		_ = os.Remove(c.folder)
	}
}

func (c *Claim) isReleased() bool {
	select {
	case <-c.released:
		return true
	default:
		return false
	}
}

func (c *Claim) dropRecord() {
	if c.file != nil {
		// What cannot be removed is not locked, and so harmless.
		_ = os.Remove(c.path)
		_ = c.file.Close()
		c.file, c.path, c.text = nil, "", nil
	}
}

// ErrReleased ends the wait of a claim that has been released.
var ErrReleased = errors.New("the job ended while it waited for room")

var errFolderBusy = errors.New("resume or end it")

// update calls choose with the other jobs' records, and makes what it returns this
// job's record, unless that is nil. choose may be called again.
func (c *Claim) update(choose func(others []record) *record) error {
	deadline := time.Now().Add(lockPatience)
	for {
		err := c.tryUpdate(choose)
		// The folder is busy, or the last job to end has just removed it.
		again := errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, errFolderGone)
		switch {
		case err == nil || errors.Is(err, ErrReleased):
			return err
		case !again:
			return fmt.Errorf("%s: %w; name another folder in %s", c.folder, err, EnvDir)
		case time.Now().After(deadline):
			return fmt.Errorf("another golaunch has kept %s locked for %v; %w", c.folder, lockPatience, errFolderBusy)
		}
		time.Sleep(time.Millisecond)
	}
}

var errFolderGone = errors.New("the folder was removed")

func (c *Claim) tryUpdate(choose func([]record) *record) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isReleased() {
		return ErrReleased
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(c.folder), 0o755), unix.Mkdir(c.folder, 0o700)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = errFolderGone
		}
	}()
	folder, err := lockFolder(c.folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	// A child that is forked meanwhile would keep the lock until it execs.
	defer unix.Flock(int(folder.Fd()), unix.LOCK_UN) //nolint:errcheck // closing unlocks too
	others, err := readLive(folder)
	if err != nil {
		return err
	}
	others, inside := withoutAncestors(slices.DeleteFunc(others, func(r record) bool { return r.path == c.path }))
	// A job inside another must not queue behind one that waits for the outer job to end.
	mine := choose(slices.DeleteFunc(others, func(r record) bool { return r.Stage == queued && r.Inside != inside }))
	if mine == nil {
		_ = unix.Rmdir(c.folder) // fails if it holds claims
		return nil
	}
	mine.PID, mine.Inside = os.Getpid(), inside
	return c.write(folder, mine)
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
			live = append(live, record{path: filepath.Join(folder.Name(), name)})
			err = json.NewDecoder(io.LimitReader(file, 1<<24)).Decode(&live[len(live)-1])
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return live, nil
}

// write puts a changed record in a new file, so that those who watch the old one look again.
func (c *Claim) write(folder *os.File, mine *record) error {
	text, err := json.Marshal(mine)
	if err != nil || bytes.Equal(text, c.text) {
		return err
	}
	// Not crypto/rand, which blocks on a machine that has just booted.
	name := fmt.Sprintf("%d-%016x%s", mine.PID, rand.Uint64(), extension)
	file, err := openAt(int(folder.Fd()), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	c.dropRecord()
	c.file, c.path, c.text = file, filepath.Join(c.folder, name), text
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		_, err = file.Write(text)
	}
	if err != nil {
		c.dropRecord()
	}
	return err
}

// withoutAncestors drops the claims of the jobs that this one runs inside. What
// they hold is what this job has to divide. It also returns the innermost one's PID, or 0.
func withoutAncestors(claims []record) (others []record, inside int) {
	if os.Getenv(contract.EnvLocaleID) == "" {
		return claims, 0
	}
	for pid := os.Getppid(); pid > 1 && len(claims) > 0; {
		before := len(claims)
		if claims = slices.DeleteFunc(claims, func(r record) bool { return r.PID == pid }); len(claims) < before {
			inside = cmp.Or(inside, pid)
		}
		process, err := proc.Stat(pid)
		if err != nil {
			break
		}
		pid = process.Parent
	}
	return claims, inside
}
