// Package draft makes a file appear whole or not at all. It is written under a
// hidden name beside its place, and then renamed.
package draft

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const suffix = ".partial"

// File is a draft. Its maker holds a lock on it, which shows that it is in use.
type File struct {
	file   *os.File
	target string
	mode   fs.FileMode // of the file that it replaces, or 0
}

// New starts a draft for a path with its first bytes. It removes the drafts for
// that path that killed programs have left.
func New(path string, start []byte) (*File, error) {
	target, err := followLinks(path)
	if err != nil {
		return nil, err
	}
	d := &File{target: target}
	if old, err := os.Stat(target); err == nil {
		if !old.Mode().IsRegular() {
			return nil, errors.New("it exists, and is not a regular file; give the name of one")
		}
		d.mode = old.Mode().Perm()
	}
	folder, name := filepath.Split(target)
	const longestName = 200 // leaves room for the rest within the usual 255 bytes
	prefix := "." + strings.ToValidUTF8(name[:min(len(name), longestName)], "") + "."
	removeAbandoned(folder, prefix)
	permissions := fs.FileMode(0o666)
	if d.mode != 0 {
		permissions = d.mode | 0o600
	}
	if d.file, err = os.OpenFile(folder+prefix+rand.Text()+suffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions); err != nil {
		return nil, err
	}
	// Where there are no locks, nobody can take one to remove this draft either.
	_ = unix.Flock(int(d.file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if _, err := d.file.Write(start); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// followLinks also follows a link to a file that does not exist yet.
func followLinks(path string) (string, error) {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target
		}
		path = target
	}
	return "", unix.ELOOP
}

func removeAbandoned(folder, prefix string) {
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, prefix) || !strings.HasSuffix(name, suffix) || len(name) != len(prefix+rand.Text()+suffix) {
			continue
		}
		// An empty draft may be one whose maker is about to lock it.
		if info, err := entry.Info(); err != nil || info.Size() == 0 {
			continue
		}
		if file, err := os.OpenFile(folder+name, os.O_WRONLY, 0); err == nil {
			if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
				_ = os.Remove(folder + name)
			}
			_ = file.Close()
		}
	}
}

// Path is where the draft is, for others to write their parts.
func (d *File) Path() string { return d.file.Name() }

// Publish puts the draft in its place. The other writers must have synced theirs.
func (d *File) Publish() error {
	if d.mode != 0 {
		_ = d.file.Chmod(d.mode) // some file systems have no permissions
	}
	if err := d.file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(d.Path(), d.target); err != nil {
		return fmt.Errorf("giving it its name: %w", err)
	}
	// Without this the file is still whole after a power cut, but may be the old one.
	if folder, err := os.Open(filepath.Dir(d.target)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

// Discard ends the draft, and removes it unless it was published.
func (d *File) Discard() {
	_ = d.file.Close()
	_ = os.Remove(d.Path())
}
