package tasklog

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/golaunch/golaunch/launcher/internal/plan/tasklist"
)

// success is an entry with exit code 0, in 16 bytes however long its text is.
type success struct {
	text [12]byte // the start of the text's SHA-256
	task uint32
}

func newSuccess(text string, task int) success {
	sum := sha256.Sum256([]byte(text))
	return success{text: [12]byte(sum[:]), task: uint32(task)}
}

func compareSuccesses(a, b success) int {
	return cmp.Or(bytes.Compare(a.text[:], b.text[:]), cmp.Compare(a.task, b.task))
}

// successes lets each entry excuse one task of the list.
type successes struct {
	sorted []success
	// skip is 0 for an entry that is unused. For a used one, it says how many to
	// jump over, so that a million equal texts are not searched one by one.
	skip []uint32
}

func newSuccesses(found []success) *successes {
	slices.SortFunc(found, compareSuccesses)
	return &successes{sorted: found, skip: make([]uint32, len(found))}
}

// firstUnused finds the unused entry with this text whose number is the lowest from this task's on.
func (s *successes) firstUnused(from success) (index int, found bool) {
	start, _ := slices.BinarySearchFunc(s.sorted, from, compareSuccesses)
	index = start
	for index < len(s.skip) && s.skip[index] > 0 {
		index += int(s.skip[index])
	}
	if index > start {
		s.skip[start] = uint32(index - start)
	}
	return index, index < len(s.sorted) && s.sorted[index].text == from.text
}

func (s *successes) use(index int) { s.skip[index] = 1 }

// SucceededNumbers returns the task numbers of the entries that Succeeded counts, ascending.
func (l *Log) SucceededNumbers() []uint32 {
	numbers := make([]uint32, len(l.successes.sorted))
	for i, entry := range l.successes.sorted {
		numbers[i] = entry.task
	}
	slices.Sort(numbers)
	return numbers
}

// Remaining returns the tasks of next that have not succeeded, in their order. Call it once.
//
// An entry excuses the task with its text and its number, so that equal lines
// resume exactly the missing numbers. Where the list has been edited and has no such
// task, the entry excuses the first other task with its text.
func (l *Log) Remaining(next func() (tasklist.Task, error)) func() (tasklist.Task, error) {
	if l.Succeeded() == 0 {
		return next
	}
	return (&remainder{successes: l.successes, source: next}).next
}

type remainder struct {
	*successes
	source func() (tasklist.Task, error)
	ahead  []tasklist.Task // read, and not excused by an entry with their number
	unread int             // the number of the first task that has not been read
	err    error           // what ended the list
}

func (r *remainder) next() (tasklist.Task, error) {
	for {
		for len(r.ahead) == 0 && r.err == nil {
			r.readOne()
		}
		if len(r.ahead) == 0 {
			return tasklist.Task{}, r.err
		}
		task := r.ahead[0]
		r.ahead[0], r.ahead = tasklist.Task{}, r.ahead[1:]
		if task.Problem != "" || !r.excuseByText(task.Text) {
			return task, nil
		}
	}
}

func (r *remainder) readOne() {
	var task tasklist.Task
	if task, r.err = r.source(); r.err != nil {
		return
	}
	r.unread = task.ID + 1
	exact := newSuccess(task.Text, task.ID)
	if index, found := r.firstUnused(exact); found && r.sorted[index] == exact && task.Problem == "" {
		r.use(index)
		return
	}
	r.ahead = append(r.ahead, task)
}

// excuseByText uses up an entry with this text, if there is one that no task matches exactly.
// It reads ahead as far as that entry's number, to know.
func (r *remainder) excuseByText(text string) bool {
	lowest := newSuccess(text, 0)
	for {
		index, found := r.firstUnused(lowest)
		if !found {
			return false
		}
		if int(r.sorted[index].task) < r.unread || r.err != nil {
			r.use(index)
			return true
		}
		r.readOne()
	}
}
