package wire

import (
	"errors"
	flags "flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var record = flags.Bool("record", false, "write the format of a protocol version that has none yet")

// samples returns messages of every kind, in which each field has a value of its
// own. Switches have only two, so each gets a sample in which it alone is on.
func samples() []Message {
	var all []Message
	for k := range kind(math.MaxUint8) {
		for on, switches := 0, 1; newMessage(k) != nil && on < switches; on++ {
			m, f := newMessage(k), filler{on: on}
			f.fill(reflect.ValueOf(m).Elem(), "")
			all, switches = append(all, m), f.switches
		}
	}
	return all
}

type filler struct{ switches, on int }

func (f *filler) fill(v reflect.Value, path string) {
	distinct := crc32.ChecksumIEEE([]byte(path))
	switch {
	case v.Type() == reflect.TypeFor[Stream]():
		v.SetInt(int64(Stderr))
	case v.CanInt():
		v.SetInt(int64(distinct % 1e6))
	case v.CanUint():
		v.SetUint(uint64(distinct % 251))
	case v.Kind() == reflect.String:
		v.SetString(path + "\xff")
	case v.Kind() == reflect.Bool:
		v.SetBool(f.switches == f.on)
		f.switches++
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(v.Index(0), path)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				f.fill(value, path+"."+field.Name)
			}
		}
	default:
		panic("no sample value for " + v.Type().String())
	}
}

func TestTheFormatChangesOnlyWithTheVersion(t *testing.T) {
	var format strings.Builder
	for _, m := range samples() {
		frame := Encode(7, m)
		fmt.Fprintf(&format, "%s: kind %d, %d bytes, checksum %08x\n", reflect.TypeOf(m).Elem().Name(), frame[0], len(frame), crc32.ChecksumIEEE(frame))
	}
	path := fmt.Sprintf("testdata/version-%d.txt", Version)
	recorded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && *record {
		recorded = []byte(format.String())
		err = os.WriteFile(path, recorded, 0o666)
	}
	if err != nil {
		t.Fatalf("%v; for a new version, run this test with -record", err)
	}
	if diff := cmp.Diff(string(recorded), format.String()); diff != "" {
		t.Errorf("the messages differ from those of version %d; raise Version:\n%s", Version, diff)
	}
}
