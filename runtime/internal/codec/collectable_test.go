package codec

import (
	"runtime"
	"testing"
)

func TestOnlyAProgramThatSendsHandlesKeepsACollectableObject(t *testing.T) {
	type object struct {
		handle Handle
		_      [64]byte
	}
	var hs Handles
	outlivesItsMaker := func(id uint64) bool {
		o := new(object)
		AddCollectable(&hs, &o.handle, id, o)
		if found, err := hs.Find(id); found != o {
			t.Errorf("Find gives %v, %v", found, err)
		}
		runtime.GC()
		_, err := hs.Find(id)
		return err == nil
	}
	anyTypeHasHandle.Store(false)
	if outlivesItsMaker(1) {
		t.Error("an object that can never be sent is kept")
	}
	For[struct{ Within []*object }]()
	if !outlivesItsMaker(2) {
		t.Error("an object that may be sent was collected")
	}
}
