package runtime

import (
	"cmp"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/golaunch/golaunch/runtime/internal/comm/collective"
)

// Sum adds two numbers, for [AllReduce].
func Sum[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
	~float32 | ~float64 | ~complex64 | ~complex128](a, b T) T {
	return a + b
}

// Min returns the lesser value, for [AllReduce]. A NaN wins, as with min.
func Min[T cmp.Ordered](a, b T) T { return min(a, b) }

// Max returns the greater value, for [AllReduce]. A NaN wins, as with max.
func Max[T cmp.Ordered](a, b T) T { return max(a, b) }

// knownRule is what ruleOf has found out about a function.
type knownRule struct {
	address uintptr
	rule    collective.Rule // Fixed for a function of the program's own
}

var recentRules [16]atomic.Pointer[knownRule] // by address

// ruleOf recognises this package's own combiners, which give the same result on
// any locale, and returns otherwise for the rest. Functions cannot be compared, so
// it goes by their names.
func ruleOf[T any](combine func(a, b T) T, otherwise collective.Rule) collective.Rule {
	address := reflect.ValueOf(combine).Pointer()
	slot := &recentRules[address/32%uintptr(len(recentRules))]
	known := slot.Load()
	if known == nil || known.address != address {
		name, _, _ := strings.Cut(runtime.FuncForPC(address).Name(), "[")
		known = &knownRule{address, ownRules[name]}
		slot.Store(known)
	}
	return cmp.Or(known.rule, otherwise)
}

var (
	thisPackage = reflect.TypeFor[Locale]().PkgPath()
	ownRules    = map[string]collective.Rule{
		thisPackage + ".Sum": collective.Sum, thisPackage + ".Min": collective.Min, thisPackage + ".Max": collective.Max,
	}
)
