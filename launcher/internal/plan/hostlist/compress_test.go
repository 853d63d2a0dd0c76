package hostlist

import "testing"

func TestCompressUndoesExpand(t *testing.T) {
	for _, list := range []string{"a", "n1", "a,b", "n[1-2]", "n[3,1-2]", "a,n[08-10,12],m7", "n[9-11,012]", "n,n[1-2]", "r1n[1-2],r2n[1-2]"} {
		hosts, err := Expand(list)
		if got := Compress(hosts); err != nil || got != list {
			t.Errorf("%s became %s, %v", list, got, err)
		}
	}
}
