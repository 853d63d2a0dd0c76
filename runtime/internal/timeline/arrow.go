package timeline

import (
	"strconv"
	"time"
)

// ArrowEnd is how an arrow meets a range.
type ArrowEnd int

// The ways for an arrow to meet a range.
const (
	LeavesStart ArrowEnd = iota
	LeavesNow
	ArrivesNow
)

// Arrow adds one end of an arrow to the open range. The other end has the same
// name and ID, in any process.
func (r *Row) Arrow(end ArrowEnd, name, id string) {
	at, phase := time.Since(r.writer.origin), `,"ph":"s"`
	r.mu.Lock()
	defer r.mu.Unlock()
	switch end {
	case LeavesStart:
		at = r.began
	case ArrivesNow:
		phase = `,"ph":"f","bp":"e"`
	}
	whole := len(r.pending)
	line := appendString(append(r.pending, `{"name":`...), name)
	line = appendString(append(append(line, phase...), `,"cat":"locales","id":`...), id)
	line = appendMicroseconds(append(line, `,"ts":`...), r.writer.origin.UnixNano()+int64(at))
	line = strconv.AppendInt(append(line, `,"pid":`...), int64(r.writer.pid), 10)
	line = strconv.AppendInt(append(line, `,"tid":`...), int64(r.id+1), 10)
	line = append(line, "}\n"...)
	if r.pending = line; len(line) > atomicWrite {
		r.write(whole)
	}
}
