package codec_test

import (
	"encoding/gob"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/golaunch/golaunch/runtime/internal/codec"
)

func travel[T any](value T) (T, error) {
	t := codec.For[T]()
	encoded, err := codec.Append(nil, t, value)
	if err != nil {
		return value, err
	}
	defer clear(encoded) // the result must not share it
	return codec.Decode[T](encoded, t, nil)
}

func expectToArrive[T any](t rapid.TB, sent, want T) {
	t.Helper()
	if got, err := travel(sent); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v; want %#v", got, err, want)
	}
}

type list struct {
	Value int
	Next  *list
}

type shape interface{ Area() int }

type square struct{ Side int }

func (s square) Area() int { return s.Side * s.Side }

func TestRandomValuesArrive(t *testing.T) {
	type inner struct {
		Flag    *bool
		Numbers [3]int16
	}
	type record struct {
		Names  [2]string
		Bytes  []byte
		Rows   [][]int32
		Inners []*inner
		Table  map[string]*inner
		Twice  **uint8
		Empty  []struct{}
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[record]().Draw(t, "value")
		expectToArrive(t, value, value)
	})
}

func TestWhatGobCarriesArrives(t *testing.T) {
	gob.Register(square{})
	type record struct {
		When           time.Time
		Large          *big.Int
		Shape, NoShape shape
		List           *list
		Zero           *int
		Empty, Nil     []int
	}
	value := record{
		When: time.Unix(1e9, 5).UTC(), Large: new(big.Int).Lsh(big.NewInt(1), 200), Shape: square{3},
		List: &list{Next: &list{}}, Zero: new(0), Empty: []int{},
	}
	expectToArrive(t, value, value)
	expectToArrive[shape](t, square{2}, square{2})
	expectToArrive[*int](t, nil, nil)

	type partly struct {
		Sent    string
		hidden  int
		Channel chan int
	}
	expectToArrive(t, partly{"a", 1, make(chan int)}, partly{Sent: "a"})
}

func TestWhatCannotTravelSaysWhy(t *testing.T) {
	circle := &list{}
	circle.Next = circle
	type unregistered struct{ square }
	problems := map[string]error{}
	_, problems["points to itself"] = travel(circle)
	_, problems["means nothing"] = travel([]func(){nil})
	_, problems["no exported fields"] = travel(struct{ text string }{"a"})
	_, problems["not registered"] = travel[shape](unregistered{})
	for want, err := range problems {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHashesFollowStructure(t *testing.T) {
	type celsius float64
	if codec.For[[]celsius]().Hash != codec.For[[]float64]().Hash {
		t.Error("a name changes the hash")
	}
	seen := map[uint32]*codec.Type{}
	for _, described := range []*codec.Type{
		codec.For[int64](), codec.For[uint64](), codec.For[float64](), codec.For[*int64](), codec.For[[]int64](), codec.For[[1]int64](),
		codec.For[[2]int64](), codec.For[struct{ A, B int }](), codec.For[struct{ B, A int }](), codec.For[list](), codec.For[time.Time](),
		codec.For[big.Int](), codec.For[map[int]string](), codec.For[map[string]int](),
	} {
		if other := seen[described.Hash]; other != nil {
			t.Errorf("%v and %v have one hash", described, other)
		}
		seen[described.Hash] = described
	}
}
