package runtime

import (
	"cmp"
	"reflect"
	"runtime"
	"strings"
	"sync"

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

var rules sync.Map // from a function's address to its collective.Rule, or nil

// ruleOf recognises this package's own combiners, which give the same result on
// any locale, and returns otherwise for the rest. Functions cannot be compared, so
// it goes by their names.
func ruleOf[T any](combine func(a, b T) T, otherwise collective.Rule) collective.Rule {
	address := reflect.ValueOf(combine).Pointer()
	rule, known := rules.Load(address)
	if !known {
		name, _, _ := strings.Cut(runtime.FuncForPC(address).Name(), "[")
		for suffix, own := range map[string]collective.Rule{".Sum": collective.Sum, ".Min": collective.Min, ".Max": collective.Max} {
			if name == reflect.TypeFor[Locale]().PkgPath()+suffix {
				rule = own
			}
		}
		rules.Store(address, rule)
	}
	if rule == nil {
		return otherwise
	}
	return rule.(collective.Rule)
}
