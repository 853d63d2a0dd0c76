// Talk is the conformance suite of the runtime's messages, calls, collectives
// and arrays. Each locale runs the cases that the arguments name, and prints
// "passed" or exits 1.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golaunch/golaunch/runtime"
)

var (
	l   *runtime.Locale
	ctx = context.Background()

	// cases leave the job usable, and "all" stands for them.
	cases = map[string]func(){}
	// endings need a job each.
	endings = map[string]func(){}
)

func main() {
	log.SetFlags(log.Lshortfile)
	pretendNodes(os.Getenv("TALK_NODES"))
	names := os.Args[1:]
	if program := programs[names[0]]; program != nil {
		runtime.Main(program)
	}
	l = must(runtime.Init())
	if names[0] == "all" {
		names = nil
		for name := range cases {
			names = append(names, name)
		}
		slices.Sort(names)
	}
	for _, name := range names {
		log.SetPrefix(fmt.Sprintf("locale %d, %s: ", l.ID, name))
		if ending := endings[name]; ending != nil {
			ending()
			break
		}
		cases[name]()
		check(l.Barrier(ctx))
	}
	check(l.Close())
	fmt.Println("passed")
}

// pretendNodes puts the locales of one machine on the listed nodes.
func pretendNodes(list string) {
	if list == "" {
		return
	}
	nodes := strings.Split(list, ",")
	id := must(strconv.Atoi(os.Getenv("PMI_RANK")))
	for name, value := range map[string]string{
		"LOCALE_ID": strconv.Itoa(id), "NUM_LOCALES": strconv.Itoa(len(nodes)),
		"NODE_ID": nodes[id], "NUM_NODES": strconv.Itoa(len(nodes)), "LOCAL_ID": "0", "NUM_LOCAL": "1",
	} {
		check(os.Setenv("GOLAUNCH_"+name, value))
	}
}

// fail reports the line that called its caller.
func fail(text string) {
	_ = log.Output(3, text)
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		fail(err.Error())
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fail(err.Error())
	}
	return value
}

func expect(ok bool, format string, args ...any) {
	if !ok {
		fail(fmt.Sprintf(format, args...))
	}
}

func expectError(err error, phrases ...string) {
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			fail(fmt.Sprintf("got the error %v, want one with %q", err, phrase))
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

// briefly is a context for a call that is expected to wait.
func briefly() context.Context {
	brief, cancel := context.WithCancel(ctx)
	time.AfterFunc(100*time.Millisecond, cancel)
	return brief
}

func cancelled() context.Context {
	over, cancel := context.WithCancel(ctx)
	cancel()
	return over
}

func next() int     { return (l.ID + 1) % l.NumLocales }
func previous() int { return (l.ID + l.NumLocales - 1) % l.NumLocales }
func last() int     { return l.NumLocales - 1 }
