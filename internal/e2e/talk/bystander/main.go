// Bystander sends one message from locale 0 to locale 1. It registers no function,
// and its other locales never talk.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/golaunch/golaunch/runtime"
)

func main() {
	l, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	switch ctx := context.Background(); l.ID {
	case 0:
		err = runtime.Send(ctx, l, 1, 0, []int{1})
	case 1:
		_, err = runtime.Recv(ctx, l, 0, 0, []int{0})
	}
	if err := errors.Join(err, l.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("passed")
}
