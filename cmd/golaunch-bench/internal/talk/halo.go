package talk

import (
	"errors"
	"fmt"

	"github.com/golaunch/golaunch/runtime/dist"
)

// measureHalo updates the halo of a periodic cube, one element deep.
func (w *worker) measureHalo(name string, side, count int) error {
	cube, err := dist.NewBox[float64](w.ctx, w.l, dist.Shape{Size: []int{side, side, side}, Halo: 1, Periodic: []bool{true, true, true}})
	if err != nil {
		return err
	}
	lo, hi := cube.Bounds()
	*cube.At(hi[0]-1, hi[1]-1, hi[2]-1) = 1
	err = w.measure(name, func(count int) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = cube.UpdateHalo(w.ctx)
		}
		return err
	}, count)
	if corner := *cube.At(lo[0]-1, lo[1]-1, lo[2]-1); err == nil && corner != 1 {
		err = fmt.Errorf("the halo's corner is %v", corner)
	}
	return errors.Join(err, cube.Close(w.ctx))
}
