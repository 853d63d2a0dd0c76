package inspection

import (
	"slices"
	"strings"
)

// call is what locales must have in common to stay on one branch. Lines do not
// count where addresses are known: an inlined function has one line for many calls.
type call struct{ function, site string }

// callAt is zero past the end of a stack.
func callAt(l Locale, depth int) call {
	if depth >= len(l.Stack) {
		return call{}
	}
	site := siteAt(l, depth)
	if len(site.Addresses) == 0 {
		return call{l.Stack[depth], site.Source}
	}
	return call{l.Stack[depth], strings.Join(site.Addresses, " ")}
}

func siteAt(l Locale, depth int) CallSite {
	if depth < len(l.CalledFrom) {
		return l.CalledFrom[depth]
	}
	return CallSite{}
}

// siteNote tells a branch from the others that begin in the same function. It
// is empty if there are none.
func siteNote(branches [][]Locale, which, depth int) string {
	own := branches[which][0]
	var others []CallSite
	for i, branch := range branches {
		if i != which && callAt(branch[0], depth).function == callAt(own, depth).function {
			others = append(others, siteAt(branch[0], depth))
		}
	}
	if len(others) == 0 {
		return ""
	}
	site := siteAt(own, depth)
	var places []string
	if site.Source != "" {
		places = append(places, site.Source)
	}
	if site.Source == "" || slices.ContainsFunc(others, func(other CallSite) bool { return other.Source == site.Source }) {
		places = append(places, tellingAddresses(site, others)...)
	}
	if len(places) == 0 {
		return " (from an unknown place)"
	}
	return " (from " + strings.Join(places, ", ") + ")"
}

// tellingAddresses picks those of a site's addresses at which it parts from another site.
func tellingAddresses(site CallSite, others []CallSite) (telling []string) {
	for i, address := range site.Addresses {
		alike := len(others)
		others = slices.DeleteFunc(others, func(other CallSite) bool { return i >= len(other.Addresses) || other.Addresses[i] != address })
		if len(others) < alike {
			telling = append(telling, address)
		}
	}
	return telling
}
