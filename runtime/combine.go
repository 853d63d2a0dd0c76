package runtime

import (
	"cmp"
	"reflect"
	"runtime"
	"strings"
	"sync"

	"github.com/golaunch/golaunch/runtime/internal/comm"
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

var rules sync.Map // from a function's address to its comm.Rule

// ruleOf recognises this package's own combiners, which give the same result on
// any locale. Any other is promised to run on locale 0 alone. Functions cannot
// be compared, so it goes by their names.
func ruleOf[T any](combine func(a, b T) T) comm.Rule {
	address := reflect.ValueOf(combine).Pointer()
	if rule, known := rules.Load(address); known {
		return rule.(comm.Rule)
	}
	rule := comm.Private
	name, _, _ := strings.Cut(runtime.FuncForPC(address).Name(), "[")
	for suffix, own := range map[string]comm.Rule{".Sum": comm.Sum, ".Min": comm.Min, ".Max": comm.Max} {
		if name == reflect.TypeFor[Locale]().PkgPath()+suffix {
			rule = own
		}
	}
	rules.Store(address, rule)
	return rule
}
