package output

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/golaunch/golaunch/launcher/internal/wire"
)

// maxOpenFiles keeps a large job within the limit on descriptors.
const maxOpenFiles = 256

// directory writes each source, byte for byte, to a file of its own.
type directory struct {
	path string
	open map[source]*os.File
}

// newDirectory empties every locale's files, so that none is left from an
// earlier job.
func newDirectory(path string, locales int) (*directory, error) {
	d := &directory{path: path, open: map[source]*os.File{}}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	for locale := range locales {
		for _, stream := range []wire.Stream{wire.Stdout, wire.Stderr} {
			file, err := os.Create(d.name(source{stream, locale}))
			if err != nil {
				return nil, err
			}
			_ = file.Close()
		}
	}
	return d, nil
}

func (d *directory) name(from source) string {
	extension := "out"
	if from.stream == wire.Stderr {
		extension = "err"
	}
	return filepath.Join(d.path, fmt.Sprintf("locale-%d.%s", from.locale, extension))
}

func (d *directory) write(from source, data []byte) (err error) {
	file := d.open[from]
	if file == nil {
		if len(d.open) >= maxOpenFiles {
			if err := d.close(); err != nil {
				return err
			}
		}
		if file, err = os.OpenFile(d.name(from), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err != nil {
			return err
		}
		d.open[from] = file
	}
	_, err = file.Write(data)
	return err
}

func (*directory) flush(time.Duration) (time.Duration, error) { return 0, nil }

// close checks each file, since NFS reports a full disk only then.
func (d *directory) close() error {
	var first error
	for _, file := range d.open {
		if err := file.Close(); first == nil {
			first = err
		}
	}
	clear(d.open)
	return first
}
