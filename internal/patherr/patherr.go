// Package patherr shortens file errors for messages that name the file already.
package patherr

import (
	"errors"
	"io/fs"
)

// Cause returns err without its operation and path, if it has them.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
