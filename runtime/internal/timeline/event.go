package timeline

import (
	"encoding/json"
	"strconv"
	"time"
)

// MaxName is where names are cut, so that an event fits one atomic write even
// when every byte needs an escape.
const MaxName = 512

func (r *Row) appendEvent(line []byte, ended time.Duration) []byte {
	const hex = "0123456789abcdef"
	line = appendString(append(line, `{"name":`...), r.name[:min(len(r.name), MaxName)])
	line = appendMicroseconds(append(line, `,"ph":"X","ts":`...), r.writer.origin.UnixNano()+int64(r.began))
	line = appendMicroseconds(append(line, `,"dur":`...), int64(ended-r.began))
	line = strconv.AppendInt(append(line, `,"pid":`...), int64(r.writer.pid), 10)
	line = strconv.AppendInt(append(line, `,"tid":`...), int64(r.id+1), 10)
	line = append(line, `,"args":{"color":"#`...)
	for shift := 20; shift >= 0; shift -= 4 {
		line = append(line, hex[r.color>>shift&15])
	}
	return append(line, "\"}}\n"...)
}

// appendMicroseconds avoids floats, which cannot hold today's nanoseconds.
func appendMicroseconds(line []byte, ns int64) []byte {
	line = strconv.AppendInt(line, ns/1000, 10)
	return append(line, '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}

// appendString allocates only for text that needs escapes.
func appendString(line []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string cannot fail
			return append(line, quoted...)
		}
	}
	return append(append(append(line, '"'), text...), '"')
}
