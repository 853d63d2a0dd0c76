// Hello prints one line about the locale that it runs as. It opens no GPU.
//
//	golaunch -nl 4 ./hello
package main

import (
	"cmp"
	"fmt"
	"log"
	"strings"

	"github.com/golaunch/golaunch/runtime"
)

func main() {
	locale, err := runtime.Init()
	if err != nil {
		log.Fatal(err)
	}
	defer locale.Close()
	fmt.Printf("Hello from locale %d of %d on %s: CPUs %s, GPUs %s\n",
		locale.ID, locale.NumLocales, locale.Host, locale.CPUs, cmp.Or(strings.Join(locale.GPUs, ","), "none"))
}
