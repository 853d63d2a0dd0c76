package comm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Every collective starts the same way: each locale sends an entry up to locale
// 0, which sends one verdict down. Locales that are in different collectives
// therefore still meet, all learn of the mistake, and stay in step.
//
// An entry is the locale's ID, its signature's hash, a status or its Rule, and a
// field. A verdict is a status and the rest.
const (
	statusValue    = 'v'
	statusFailure  = 'f' // the text of an error
	statusMismatch = 'm' // all must now say what they called
)

// Rule tells which locales have the same Decide. At the board, each can then
// reach the verdict by itself, in half the time.
type Rule byte

// The rules.
const (
	// Fixed follows from the collective's signature, and is the default.
	Fixed Rule = iota
	// Private is known only to locale 0.
	Private
	Sum
	Min
	Max
)

// DecideBy names the rule of the Decide that Agree will be given.
func (r *Round) DecideBy(rule Rule) { r.rule = rule }

// Decide appends a collective's result to result. It has all the
// contributions, in order of ID.
type Decide func(result []byte, contributions [][]byte) ([]byte, error)

// Buffer is room for a small contribution, which saves allocating it.
func (r *Round) Buffer() []byte { return r.session.small[:0] }

// Agree returns on every locale what decide made of their contributions, or one
// locale's failure. Decide may be nil. The result lasts until the next Agree.
func (r *Round) Agree(contribution []byte, failure error, decide Decide) ([]byte, error) {
	s := r.session
	status := byte(r.rule)
	if failure != nil {
		status, contribution = statusFailure, []byte(failure.Error())
	}
	s.entry = binary.LittleEndian.AppendUint32(binary.AppendUvarint(s.entry[:0], uint64(s.ID)), r.hash)
	s.entry = appendField(append(s.entry, status), contribution)

	var verdict []byte
	var err error
	switch {
	case s.board != nil:
		verdict, err = r.meetAtBoard(decide)
	case s.unreachable == nil:
		verdict, err = r.meetOnTree(decide)
	default:
		verdict, err = s.launcher.exchange(r.ctx, s.closed, s.entry, func(bundles [][]byte) []byte { return r.judge(bundles, decide) })
	}
	switch {
	case err != nil:
		s.abandon(r.number, err)
		return nil, err
	case verdict[0] == statusMismatch:
		return nil, r.explainMismatch()
	case verdict[0] == statusFailure && failure != nil:
		return nil, failure
	case verdict[0] == statusFailure:
		return nil, errors.New(string(verdict[1:]))
	}
	return verdict[1:], nil
}

func (r *Round) judge(bundles [][]byte, decide Decide) []byte {
	if objection, _ := r.review(bundles); objection != nil {
		return objection
	}
	return r.decide(decide)
}

// review puts the contributions in order. It returns a verdict if there is
// nothing to decide, and whether all locales can do the deciding.
func (r *Round) review(bundles [][]byte) (objection []byte, isShared bool) {
	s := r.session
	if s.parts == nil {
		s.parts = make([][]byte, s.Locales)
	}
	matches, failed := true, s.Locales
	isShared = r.rule != Private
	for _, bundle := range bundles {
		for len(bundle) > 0 {
			id, n := binary.Uvarint(bundle)
			hash, status := binary.LittleEndian.Uint32(bundle[n:]), bundle[n+4]
			matches, isShared = matches && hash == r.hash, isShared && status == byte(r.rule)
			if status == statusFailure {
				failed = min(failed, int(id))
			}
			s.parts[id], bundle = cutField(bundle[n+5:])
		}
	}
	switch {
	case failed < s.Locales:
		objection = fmt.Appendf([]byte{statusFailure}, "locale %d: %s", failed, s.parts[failed])
	case !matches:
		objection = []byte{statusMismatch}
	}
	return objection, isShared
}

func (r *Round) decide(decide Decide) (verdict []byte) {
	s := r.session
	var err error
	if s.verdict = append(s.verdict[:0], statusValue); decide != nil {
		s.verdict, err = decide(s.verdict, s.parts)
	}
	if err != nil {
		return append([]byte{statusFailure}, err.Error()...)
	}
	return s.verdict
}

func (r *Round) explainMismatch() error {
	own := r.signature.String()
	r.hash, r.rule = 0, Private
	_, err := r.Agree([]byte(own), nil, func(_ []byte, called [][]byte) ([]byte, error) {
		const advice = "all locales must call the same collectives in the same order"
		other := slices.IndexFunc(called, func(text []byte) bool { return string(text) != own })
		if other < 0 {
			return nil, fmt.Errorf("the locales called %s, but define that type differently; %s", own, advice)
		}
		return nil, fmt.Errorf("locale 0 called %s, but locale %d called %s; %s", own, other, called[other], advice)
	})
	return err
}

// Unreachable says why if the job's locales cannot all send to each other, and
// Exchange is therefore of no use.
func (r *Round) Unreachable() error { return r.session.unreachable }

// Exchange moves parcels directly between locales, once they have agreed.
func (r *Round) Exchange(sends, receives []Parcel) error {
	err := r.session.endpoint.exchange(r.ctx, r.number, sends, receives, false)
	if err != nil {
		r.session.abandon(r.number, err)
	}
	return err
}

// Number is the same on all locales, and differs from every other collective's.
func (r *Round) Number() int { return r.number }
