// Package simulation holds tests only. They run the launcher's state machine against
// real agents' machines, in a seeded world of delays, faults and badly behaved
// programs, and judge what both decide.
package simulation
