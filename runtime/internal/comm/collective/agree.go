package collective

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/golaunch/golaunch/runtime/internal/comm/fabric"
)

// In an agreement each locale gives an entry, and all get one verdict. Locales
// that are in different collectives therefore still meet, all learn of the
// mistake, and stay in step.
//
// An entry is the locale's ID, its signature's hash, a status or its Rule, and a
// field. A verdict is a status and the rest.
const (
	statusValue    = 'v'
	statusFailure  = 'f' // the text of an error
	statusMismatch = 'm' // all must now say what they called

	// flagOverlapped is added to an entry's status after two collectives at once.
	flagOverlapped = 0x80
)

// Rule tells which locales have the same Decide. Each can then reach the verdict
// by itself, in half the time.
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

// name is empty unless the rule is one that a program chooses.
func (r Rule) name() string {
	return map[Rule]string{Sum: "Sum", Min: "Min", Max: "Max"}[r]
}

func (r Rule) isChosen() bool { return r >= Sum && r <= Max }

// DecideBy names the rule of the Decide that Agree will be given.
func (r *Round) DecideBy(rule Rule) { r.rule = rule }

// Decide appends a collective's result to result. It has all the
// contributions, in order of ID.
type Decide func(result []byte, contributions [][]byte) ([]byte, error)

// Buffer is room for a small contribution, which saves allocating it.
func (r *Round) Buffer() []byte { return r.team.small[:0] }

// Agree returns on every locale what decide made of their contributions, or one
// locale's failure. Decide may be nil. The result lasts until the next Agree.
func (r *Round) Agree(contribution []byte, failure error, decide Decide) ([]byte, error) {
	t := r.team
	r.hasAgreed = true
	status := byte(r.rule)
	if failure != nil {
		status, contribution = statusFailure, []byte(failure.Error())
	}
	if t.overlapped.Load() && t.overlapped.Swap(false) {
		status |= flagOverlapped
	}
	t.entry = binary.LittleEndian.AppendUint32(binary.AppendUvarint(t.entry[:0], uint64(t.ID)), r.hash)
	t.entry = fabric.AppendField(append(t.entry, status), contribution)

	var verdict []byte
	var err error
	switch {
	case t.board != nil:
		verdict, err = r.meetAtBoard(decide)
	case t.route.Unreachable == nil:
		verdict, err = r.meetByMessages(decide)
	default:
		verdict, err = r.meetByRelay(decide)
	}
	switch {
	case err != nil:
		return nil, r.giveUp(err)
	case verdict[0] == statusMismatch:
		return nil, r.explainMismatch()
	case verdict[0] == statusFailure && failure != nil:
		return nil, failure
	case verdict[0] == statusFailure:
		return nil, errors.New(string(verdict[1:]))
	}
	return verdict[1:], nil
}

func (r *Round) meetByRelay(decide Decide) ([]byte, error) {
	t := r.team
	entries, verdict, err := t.route.Relay.Submit(r.ctx, t.entry)
	if err != nil || t.ID != 0 {
		return verdict, err
	}
	verdict = r.judge(entries, decide)
	return verdict, t.route.Relay.Announce(r.ctx, verdict)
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
	t := r.team
	if t.parts == nil {
		t.parts = make([][]byte, t.Locales)
	}
	matches, failed, chosen := true, t.Locales, Fixed
	isShared = r.rule != Private
	for _, bundle := range bundles {
		for len(bundle) > 0 {
			id, n := binary.Uvarint(bundle)
			hash, status := binary.LittleEndian.Uint32(bundle[n:]), bundle[n+4]&^flagOverlapped
			if status != bundle[n+4] && t.ID == 0 {
				t.Overlapped()
			}
			matches, isShared = matches && hash == r.hash, isShared && status == byte(r.rule)
			if rule := Rule(status); status == statusFailure {
				failed = min(failed, int(id))
			} else if rule.isChosen() {
				matches, chosen = matches && (chosen == Fixed || chosen == rule), rule
			}
			t.parts[id], bundle = fabric.CutField(bundle[n+5:])
		}
	}
	switch {
	case failed < t.Locales:
		objection = fmt.Appendf([]byte{statusFailure}, "locale %d: %s", failed, t.parts[failed])
	case !matches:
		objection = []byte{statusMismatch}
	}
	return objection, isShared
}

func (r *Round) decide(decide Decide) (verdict []byte) {
	t := r.team
	var err error
	if t.verdict = append(t.verdict[:0], statusValue); decide != nil {
		t.verdict, err = decide(t.verdict, t.parts)
	}
	if err != nil {
		return append([]byte{statusFailure}, err.Error()...)
	}
	return t.verdict
}

const sameOrder = "all locales must call the same collectives in the same order"

func (r *Round) called() string { return r.signature.String() }

func (r *Round) explainMismatch() error {
	own := append(fabric.AppendField(nil, r.called()), r.rule.name()...)
	r.hash, r.rule = 0, Private
	_, err := r.Agree(own, nil, func(_ []byte, accounts [][]byte) ([]byte, error) {
		return nil, fmt.Errorf("%s; %s", firstDifference(accounts), sameOrder)
	})
	return err
}

// firstDifference compares what each locale says that it called, and with what rule.
func firstDifference(accounts [][]byte) string {
	called, _ := fabric.CutField(accounts[0])
	var firstRule []byte
	var firstID int
	for id, account := range accounts {
		switch other, rule := fabric.CutField(account); {
		case !slices.Equal(other, called):
			return fmt.Sprintf("locale 0 called %s, but locale %d called %s", called, id, other)
		case len(firstRule) == 0:
			firstRule, firstID = rule, id
		case len(rule) > 0 && !slices.Equal(rule, firstRule):
			return fmt.Sprintf("locale %d called %s with %s, but locale %d with %s", firstID, called, firstRule, id, rule)
		}
	}
	return fmt.Sprintf("the locales called %s, but define that type differently", called)
}

// Unreachable says why if the team's locales cannot all send to each other, and
// Exchange is therefore of no use.
func (r *Round) Unreachable() error { return r.team.route.Unreachable }

// Number is the same on all locales, and differs from that of the team's every
// other collective.
func (r *Round) Number() int { return r.number }

// ID is like Number, but differs from those of other teams too.
func (r *Round) ID() uint64 { return Derive(r.team.Name, r.number) }

// Derive makes a new name from a name and a number.
func Derive(name uint64, number int) uint64 {
	const multiplier = 0x9e3779b97f4a7c15
	name = (name ^ name>>31 + 1) * multiplier
	return (name ^ name>>29 + uint64(number)) * multiplier
}
