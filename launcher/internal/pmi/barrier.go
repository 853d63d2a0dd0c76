package pmi

// Barrier follows the job's barrier, and notices when it can never end.
type Barrier struct {
	inside  []bool
	waiting int
	exited  []int
	checked int // exited[:checked] are inside the current barrier
}

// NewBarrier returns the barrier of a job with size locales.
func NewBarrier(size int) *Barrier { return &Barrier{inside: make([]bool, size)} }

// Enter reports whether the locale was the last, which begins the next barrier.
func (b *Barrier) Enter(locale int) (complete bool) {
	if !b.inside[locale] {
		b.inside[locale] = true
		b.waiting++
	}
	if b.waiting < len(b.inside) {
		return false
	}
	clear(b.inside)
	b.waiting, b.checked = 0, 0
	return true
}

// Exit notes that a locale will enter no further barrier.
func (b *Barrier) Exit(locale int) { b.exited = append(b.exited, locale) }

// Absentee returns an exited locale that others are waiting for.
func (b *Barrier) Absentee() (locale int, found bool) {
	for ; b.waiting > 0 && b.checked < len(b.exited); b.checked++ {
		if locale := b.exited[b.checked]; !b.inside[locale] {
			return locale, true
		}
	}
	return 0, false
}
