package hostlist

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var lists = map[string]string{
	"a":                            "a",
	" a, b  c,":                    "a b c",
	"a,n[08-10,3],b":               "a n08 n09 n10 n3 b",
	"r[1-2]n[1, 2].x":              "r1n1.x r1n2.x r2n1.x r2n2.x",
	"a:4,A,me@b,fe80::1":           "a me@b fe80::1",
	"":                             "error: no host",
	"n[3-1]":                       "error: bad range",
	"n[1-2":                        "error: no ]",
	"n[]":                          "error: bad range",
	"-oProxyCommand=x":             "error: option",
	"me@-oProxyCommand":            "error: option",
	"a;b":                          "error: ';'",
	"@a":                           "error: empty name",
	"n[1-99999999999]":             "error: limit of 65536",
	"n[1-300][1-300]x[1-9]":        "error: limit of 65536",
	"n[1-99999999999999999999999]": "error: limit of 65536",
	strings.Repeat("[1,1]", 100):   "error: limit of 65536",
	strings.Repeat("n", 300):       "error: limit of 255",
}

var files = map[string]string{
	"a\nb\n": "a b",
	"\ufeff# nodes\r\n\r\n  a  # first\r\nb \t": "a b",
	"a slots=4 max_slots=8\nb slots = 2\n":      "a b",
	"a:4 binding=core\nb:2 user=me\n":           "a me@b",
	"a\na\nb\nb\nA\n":                           "a b",
	"n[1-2]\n":                                  "n1 n2",
	"# none\n":                                  "error: names no host",
	"a\nb c\n":                                  "error: line 2: \"c\" follows",
	"a\n\n-x\n":                                 "error: line 3",
	"a\rb\r":                                    "error: carriage return",
	"<?xml version=\"1.0\"?>\n":                 "error: line 1",
	strings.Repeat("\x00", 100000):              "error: limit of 64 KiB",
}

func expect(t *testing.T, input, want string, hosts []string, err error) {
	t.Helper()
	if phrase, fails := strings.CutPrefix(want, "error: "); fails && (err == nil || !strings.Contains(err.Error(), phrase)) || !fails && strings.Join(hosts, " ") != want {
		t.Errorf("%.40q gave %.10q, %v; want %s", input, hosts, err, want)
	}
}

func TestParse(t *testing.T) {
	for list, want := range lists {
		hosts, err := Parse(list)
		expect(t, list, want, hosts, err)
	}
}

func TestRead(t *testing.T) {
	for file, want := range files {
		hosts, err := read(strings.NewReader(file))
		expect(t, file, want, hosts, err)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a\r\nb\r\n")
	hosts, err := read(strings.NewReader(wide))
	expect(t, wide, "a b", hosts, err)
}

type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestAnEndlessFileIsRefused(t *testing.T) {
	for _, line := range []endless{"\n", "a\nb\n"} {
		hosts, err := read(line)
		expect(t, string(line), "error: limit", hosts, err)
	}
}

// expectSafe checks that accepted hosts are plain words that read back the same.
func expectSafe(t *testing.T, hosts []string) {
	for _, host := range hosts {
		if host[0] == '-' || strings.ContainsAny(host, " \t\n;$`'\"[],") {
			t.Fatalf("accepted %q", host)
		}
	}
	if again, err := Parse(strings.Join(hosts, ",")); err != nil || !slices.Equal(again, hosts) {
		t.Fatalf("%.10q reads back as %.10q, %v", hosts, again, err)
	}
}

func FuzzParse(f *testing.F) {
	for list, want := range lists {
		if !strings.Contains(want, "limit") {
			f.Add(list)
		}
	}
	f.Fuzz(func(t *testing.T, list string) {
		if hosts, err := Parse(list); err == nil {
			expectSafe(t, hosts)
		}
	})
}

func FuzzRead(f *testing.F) {
	for file := range files {
		f.Add(file[:min(len(file), 100)])
	}
	f.Fuzz(func(t *testing.T, file string) {
		if hosts, err := read(strings.NewReader(file)); err == nil {
			expectSafe(t, hosts)
		}
	})
}
