package runtime_test

import (
	"context"
	"fmt"

	"github.com/golaunch/golaunch/runtime"
)

// Locale 0 takes results in whatever order they come.
func ExampleRecvAny() {
	const results = 1
	ctx := context.Background()
	l, err := runtime.Init()
	check(err)
	defer l.Close()

	check(runtime.Send(ctx, l, 0, results, []int{l.ID, 42}))
	for i := 0; l.ID == 0 && i < l.NumLocales; i++ {
		from, data, err := runtime.RecvAny[int](ctx, l, results)
		check(err)
		fmt.Println("locale", from, "sent", data)
	}
	// Output: locale 0 sent [0 42]
}

// Each locale learns where its rows start in a file of all locales' rows.
func ExampleScan() {
	l, err := runtime.Init()
	check(err)
	defer l.Close()

	rows := 250
	end, err := runtime.Scan(context.Background(), l, rows, runtime.Sum)
	check(err)
	fmt.Println("locale", l.ID, "writes rows", end-rows, "to", end)
	// Output: locale 0 writes rows 0 to 250
}

// The locales of each node add up their counts among themselves.
func ExampleLocale_Split() {
	ctx := context.Background()
	l, err := runtime.Init()
	check(err)
	defer l.Close()

	node, err := l.Split(ctx, l.NodeID, 0)
	check(err)
	defer node.Close()
	total, err := runtime.AllReduce(ctx, node, 250, runtime.Sum)
	check(err)
	if node.ID == 0 {
		fmt.Println(total, "rows on node", l.NodeID)
	}
	// Output: 250 rows on node 0
}

func ExampleLocale_Forall() {
	l, err := runtime.Init()
	check(err)
	defer l.Close()

	squares := make([]int, 6)
	check(l.Forall(context.Background(), 0, len(squares), func(lo, hi int) error {
		for i := lo; i < hi; i++ {
			squares[i] = i * i
		}
		return nil
	}))
	fmt.Println(squares)
	// Output: [0 1 4 9 16 25]
}

// Each letter is counted on the locale that owns it.
func ExampleMailbox() {
	ctx := context.Background()
	l, err := runtime.Init()
	check(err)
	defer l.Close()

	counts := map[rune]int{}
	letters, err := runtime.NewMailbox(ctx, l, func(_ int, items []rune) {
		for _, letter := range items {
			counts[letter]++
		}
	})
	check(err)
	for _, letter := range "abracadabra" {
		check(letters.Post(ctx, int(letter)%l.NumLocales, letter))
	}
	check(letters.Wait(ctx))
	fmt.Println(counts['a'], counts['b'])
	check(letters.Close(ctx))
	// Output: 5 2
}
