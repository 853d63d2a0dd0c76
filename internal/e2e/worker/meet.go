//go:build linux

package main

import (
	"os"
	"strconv"
	"time"
)

// meet waits until so many processes of the guest have called it with this count.
func meet(count string) {
	dir := "/meeting-of-" + count
	check(os.MkdirAll(dir+"/"+strconv.Itoa(os.Getpid()), 0o755))
	for ; ; time.Sleep(20 * time.Millisecond) {
		arrived, err := os.ReadDir(dir)
		if check(err); strconv.Itoa(len(arrived)) == count {
			return
		}
	}
}
