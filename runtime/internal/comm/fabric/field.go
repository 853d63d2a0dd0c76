package fabric

import "encoding/binary"

// AppendField adds some bytes to a message, behind their length.
func AppendField[Text string | []byte](to []byte, field Text) []byte {
	return append(binary.AppendUvarint(to, uint64(len(field))), field...)
}

// CutField undoes AppendField.
func CutField(from []byte) (field, rest []byte) {
	length, n := binary.Uvarint(from)
	return from[n:][:length], from[n:][length:]
}
