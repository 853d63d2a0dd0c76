package calls

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// remoteError is an error from another process. Only text travels, so it matches a
// sentinel that has the text of any error that it wrapped.
type remoteError struct {
	text   string
	causes []uint64 // the hashes of those texts
}

func (e *remoteError) Error() string { return e.text }

func (e *remoteError) Is(target error) bool { return slices.Contains(e.causes, hashOf(target)) }

func hashOf(err error) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(err.Error())) // it never fails
	return hash.Sum64()
}

// answeredFor lists the sentinels that errors of other texts stand for through an
// Is method, as ENOENT does for fs.ErrNotExist.
var answeredFor = []error{
	fs.ErrExist, fs.ErrNotExist, fs.ErrPermission, fs.ErrClosed, errors.ErrUnsupported,
	os.ErrDeadlineExceeded, context.Canceled, context.DeadlineExceeded,
}

// appendCauses adds the hashes of an error and of all that it wraps.
func appendCauses(causes []uint64, err error) []uint64 {
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case nil:
		return causes
	case *remoteError:
		return append(causes, err.causes...)
	case interface{ Unwrap() error }:
		causes = appendCauses(causes, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			causes = appendCauses(causes, part)
		}
	}
	return append(causes, hashOf(err))
}

func encodeError(err error) []byte {
	causes := appendCauses(nil, err)
	for _, sentinel := range answeredFor {
		if errors.Is(err, sentinel) {
			causes = append(causes, hashOf(sentinel))
		}
	}
	slices.Sort(causes)
	encoded := fabric.AppendField(nil, err.Error())
	for _, cause := range slices.Compact(causes) {
		encoded = binary.LittleEndian.AppendUint64(encoded, cause)
	}
	return encoded
}

func decodeError(encoded []byte) error {
	text, hashes := fabric.CutField(encoded)
	err := &remoteError{text: string(text)}
	for hash := range slices.Chunk(hashes, 8) {
		err.causes = append(err.causes, binary.LittleEndian.Uint64(hash))
	}
	return err
}
