package tasklist

import (
	"errors"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func readAll(t *testing.T, source io.Reader, command Command) []Task {
	t.Helper()
	var tasks []Task
	for reader := NewReader(source, command); ; {
		task, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return tasks
		} else if err != nil {
			t.Fatal(err)
		}
		tasks = append(tasks, task)
	}
}

func TestEveryWayToSaveAListGivesTheSameTasks(t *testing.T) {
	const clean = "# a sweep\necho é \n\n \t\n  # indented\n -nl 4  ./solver -nl 2\n-nl=2\tb # why\n"
	want := []Task{
		{ID: 0, LineNumber: 2, Text: "echo é "},
		{ID: 1, LineNumber: 6, Text: " -nl 4  ./solver -nl 2", Locales: 4},
		{ID: 2, LineNumber: 7, Text: "-nl=2\tb # why", Locales: 2},
	}
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": windows, "BOM": byteOrderMark + windows, "UTF-16LE": little, "UTF-16BE": big,
		"no last ending": strings.TrimSpace(clean),
		"joined files":   strings.Replace(clean, "echo", byteOrderMark+"echo", 1),
	} {
		for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if diff := cmp.Diff(want, readAll(t, source, nil)); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
			}
		}
	}
}

func TestWithAProgramALineIsOnlyText(t *testing.T) {
	want := []Task{{0, 1, "\xe9t\xe9", 0, ""}, {1, 2, "# x", 0, ""}, {2, 4, "-nl 0", 0, ""}}
	if diff := cmp.Diff(want, readAll(t, strings.NewReader("\xe9t\xe9\n# x\n\n-nl 0"), Command{"cat"})); diff != "" {
		t.Error(diff)
	}
}

func TestABadLineFailsAlone(t *testing.T) {
	long := strings.Repeat("x", maxArgument)
	for _, c := range []struct {
		line    string
		command Command
		problem string
	}{
		{long, nil, ""},
		{byteOrderMark + long + "\r", nil, ""},
		{long + "x", nil, "131072 bytes"},
		{long + long + long, nil, "393213 bytes"},
		{strings.Repeat(" ", 3*maxArgument) + "x", nil, "128 KiB"},
		{long, Command{"cat", "--in={}"}, "131076 bytes"},
		{long[:70000], Command{"cat", "{}{}"}, "140000 bytes"},
		{"a\x00b", nil, "NUL"},
		{"a\rb", Command{"cat"}, "carriage return"},
		{"# an old Mac's list\ra\rb", nil, "carriage return"},
		{"-nl", nil, `not ""`},
		{"-nl 0 a", nil, `not "0"`},
		{"-nl 2x2 a", nil, `not "2x2"`},
		{"-nl 99999999999999999999 a", nil, "from 1 to"},
		{"-nl 2 ", nil, "no command"},
		{"-nl 2 # later", nil, "no command"},
	} {
		tasks := readAll(t, strings.NewReader("a\n"+c.line+"\nb\n"), c.command)
		if len(tasks) != 3 || tasks[2] != (Task{ID: 2, LineNumber: 3, Text: "b"}) {
			t.Fatalf("%.30q gave %d tasks, or spoiled the next", c.line, len(tasks))
		}
		if got := tasks[1]; !strings.Contains(got.Problem, c.problem) || (got.Problem == "") != (c.problem == "") || len(got.Text) > maxArgument {
			t.Errorf("%.30q has the problem %q and %d bytes, want %q", c.line, got.Problem, len(got.Text), c.problem)
		}
	}
}

func TestLongCommentsAndBlanksAreNoTasks(t *testing.T) {
	filler := strings.Repeat(" ", 3*maxArgument)
	if tasks := readAll(t, strings.NewReader("#"+filler+"x\n"+filler+"\n"), nil); len(tasks) != 0 {
		t.Errorf("got %d tasks", len(tasks))
	}
}

func TestAHugeLineTakesLittleMemory(t *testing.T) {
	source := strings.NewReader(strings.Repeat("x", 32<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	tasks := readAll(t, source, nil)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; len(tasks) != 1 || used > 1<<20 {
		t.Errorf("%d tasks took %d bytes", len(tasks), used)
	}
}

func TestALineIsReturnedAsSoonAsItHasCome(t *testing.T) {
	for _, first := range []string{"a\n", byteOrderMark + "a\n", "\xff\xfea\x00\n\x00"} {
		synctest.Test(t, func(t *testing.T) { // which fails if Next waits for more
			source, writer := io.Pipe()
			go io.WriteString(writer, first) //nolint:errcheck // the task shows that it was written
			if task, err := NewReader(source, nil).Next(); err != nil || task.Text != "a" {
				t.Errorf("%q gave %+v, %v", first, task, err)
			}
		})
	}
}

func TestALineCutShortByAnErrorIsNoTask(t *testing.T) {
	broken := errors.New("broken")
	reader := NewReader(io.MultiReader(strings.NewReader("a\nrm -r /tmp"), iotest.ErrReader(broken)), nil)
	if task, err := reader.Next(); err != nil || task.Text != "a" {
		t.Fatal(task, err)
	}
	for range 2 {
		if task, err := reader.Next(); !errors.Is(err, broken) {
			t.Fatal(task, err)
		}
	}
}

func TestCommand(t *testing.T) {
	const text = "-nl 2 it's {} $x"
	for _, c := range []struct {
		command      Command
		want, common []string
	}{
		{nil, []string{shell, "-c", "--", "it's {} $x"}, []string{shell}},
		{Command{"fit", "-v"}, []string{"fit", "-v", text}, []string{"fit", "-v"}},
		{Command{"fit", "{}", "-o={}.{}"}, []string{"fit", text, "-o=" + text + "." + text}, []string{"fit", "{}", "-o={}.{}"}},
		{Command{"./{}", "-v"}, []string{"./" + text, "-v"}, []string{shell}},
	} {
		if diff := cmp.Diff(c.want, c.command.For(Task{Text: text})) + cmp.Diff(c.common, c.command.Common()); diff != "" {
			t.Errorf("%q:\n%s", c.command, diff)
		}
	}
}

func TestALineIsNeverAnOptionOfTheShell(t *testing.T) {
	arguments := Command(nil).For(Task{Text: "-x 2>/dev/null || echo ran"})
	if out, err := exec.Command(arguments[0], arguments[1:]...).CombinedOutput(); err != nil || string(out) != "ran\n" {
		t.Errorf("%q, %v", out, err)
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a\r\n\n# b\n-nl 2 c", "\xff\xfea\x00\n\x00", byteOrderMark + "-nl=\x00\r"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, list string, useShell bool) {
		command := Command{"cat", "-{}"}
		if useShell {
			command = nil
		}
		tasks := readAll(t, strings.NewReader(list), command)
		if diff := cmp.Diff(tasks, readAll(t, iotest.OneByteReader(strings.NewReader(list)), command)); diff != "" {
			t.Errorf("the tasks depend on how the bytes arrive:\n%s", diff)
		}
		for i, task := range tasks {
			if task.ID != i || task.LineNumber <= i || isBlank(task.Text) {
				t.Errorf("task %d is %+v", i, task)
			}
			for _, argument := range command.For(task) {
				if task.Problem == "" && (len(argument) > maxArgument || strings.ContainsAny(argument, "\x00\r\n")) {
					t.Errorf("task %d would run with the argument %q", i, argument)
				}
			}
		}
	})
}
