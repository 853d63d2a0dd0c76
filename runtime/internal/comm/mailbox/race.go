//go:build race

package mailbox

const detectsRaces = true
