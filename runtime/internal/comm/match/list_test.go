package match

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

func TestAListFindsTheOldestOfAKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var list operations
	var model []*operation
	wasIndexed := false
	for step := range 20_000 {
		isGrowing := step/1000%2 == 0
		if len(model) == 0 || (random.IntN(4) > 0) == isGrowing {
			op := &operation{header: fabric.Header{Tag: random.IntN(100)}}
			list.push(op)
			model = append(model, op)
		} else {
			i := random.IntN(len(model))
			model[i].unlist()
			model = slices.Delete(model, i, i+1)
		}
		var want *operation
		k := key{tag: random.IntN(100)}
		if i := slices.IndexFunc(model, func(op *operation) bool { return keyOf(op.header) == k }); i >= 0 {
			want = model[i]
		}
		if list.find(k) != want {
			t.Fatalf("step %d finds another", step)
		}
		wasIndexed = wasIndexed || list.index != nil
	}
	if !wasIndexed {
		t.Error("long lists were searched from end to end")
	}
}
