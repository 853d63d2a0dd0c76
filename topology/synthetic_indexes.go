package topology

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// stride is one digit of an interleaved numbering: it goes up by one every
// `step` objects, and wraps after `count` values.
type stride struct{ step, count int }

// numbering returns the OS numbers of total objects, in tree order. indexes is
// a list ("0,2,1,3"), strides ("2*2:1*2") or levels ("core:pu"), fastest first.
func (s *synthetic) numbering(indexes string, total int) ([]int, error) {
	numbers := make([]int, total)
	var err error
	switch {
	case indexes == "" || total == 0:
		for i := range numbers {
			numbers[i] = i
		}
		return numbers, nil
	case isDigits(strings.ReplaceAll(indexes, ",", "")):
		err = listNumbers(numbers, indexes)
	default:
		err = s.interleave(numbers, indexes)
	}
	if err == nil && NewCPUSet(numbers...).Len() < total {
		err = errors.New("it gives two objects the same number")
	}
	if err != nil {
		return nil, fmt.Errorf("indexes %.40q: %w", indexes, err)
	}
	return numbers, nil
}

func listNumbers(numbers []int, list string) error {
	if count := strings.Count(list, ",") + 1; count != len(numbers) {
		return fmt.Errorf("it lists %d numbers for %d objects", count, len(numbers))
	}
	for i, entry := range strings.Split(list, ",") {
		var err error
		if numbers[i], err = strconv.Atoi(entry); err != nil || numbers[i] >= MaxCPUs {
			return fmt.Errorf("%.20q is not a number below the limit of %d", entry, MaxCPUs)
		}
	}
	return nil
}

func (s *synthetic) interleave(numbers []int, indexes string) error {
	if strings.Count(indexes, ":") >= maxLevels {
		return fmt.Errorf("it has more levels than the limit of %d", maxLevels)
	}
	parse := s.levelStrides
	if isDigits(indexes[:1]) {
		parse = numericStrides
	}
	strides, err := parse(strings.Split(indexes, ":"), len(numbers))
	if err != nil {
		return err
	}
	weight := 1
	apply := func(digit stride) {
		for i := range numbers {
			numbers[i] += i / digit.step % digit.count * weight
		}
		weight *= digit.count
	}
	for _, digit := range strides {
		if digit.step < 1 || digit.count < 1 || len(numbers)/weight%digit.count != 0 {
			return fmt.Errorf("it does not divide %d objects evenly", len(numbers))
		}
		apply(digit)
	}
	apply(stride{1, len(numbers) / weight}) // the innermost level may be left out
	return nil
}

func numericStrides(fields []string, _ int) ([]stride, error) {
	strides := make([]stride, len(fields))
	for i, field := range fields {
		step, count, _ := strings.Cut(field, "*")
		var stepErr, countErr error
		strides[i].step, stepErr = strconv.Atoi(step)
		strides[i].count, countErr = strconv.Atoi(count)
		if stepErr != nil || countErr != nil {
			return nil, fmt.Errorf("%.20q is not STEP*COUNT", field)
		}
	}
	return strides, nil
}

func (s *synthetic) levelStrides(names []string, total int) ([]stride, error) {
	depths := make([]int, len(names))
	for i, name := range names {
		kind, err := parseObjectType(name)
		if err != nil {
			return nil, err
		}
		if depths[i] = slices.IndexFunc(s.levels, func(l syntheticLevel) bool { return l.kind == kind }); depths[i] < 0 {
			return nil, fmt.Errorf("there is no %s level", kind)
		}
	}
	strides := make([]stride, len(names))
	for i, depth := range depths {
		// A level counts its objects within the nearest level above that is also named.
		above := 0
		for _, other := range depths {
			if other < depth {
				above = max(above, other)
			}
		}
		strides[i] = stride{total / s.levels[depth].width, s.levels[depth].width / s.levels[above].width}
	}
	return strides, nil
}
