// Package match turns the frames of some networks into whole messages, and pairs
// them with receives.
//
// An [Endpoint] is a state machine under one lock. Whoever waits drives it by
// polling, and a goroutine of its own, the watcher, does so when nobody else does.
// Each user of messages has a [Port] on it.
package match
