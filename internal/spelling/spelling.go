// Package spelling guesses which word a mistyped one stood for.
package spelling

import "strings"

// Nearest returns the known word that is a few slips away from the typed one,
// else the first that it abbreviates, else "".
func Nearest(typed string, known []string) string {
	best, limit := "", min(len(typed)/3+1, 3)
	for _, word := range known {
		if len(typed) > len(word)+limit {
			continue
		}
		if d := distance(typed, word); d <= limit && d < len(word) {
			best, limit = word, d-1
		}
	}
	for _, word := range known {
		if best == "" && len(typed) >= 3 && strings.HasPrefix(word, typed) {
			best = word
		}
	}
	return best
}

// distance counts insertions, deletions, changes and swaps of neighbours.
func distance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			if i == 0 || j == 0 {
				cost[i][j] = i + j
				continue
			}
			change := cost[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			cost[i][j] = min(change, cost[i-1][j]+1, cost[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				cost[i][j] = min(cost[i][j], cost[i-2][j-2]+1)
			}
		}
	}
	return cost[len(a)][len(b)]
}
