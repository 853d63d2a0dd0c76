package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// Compress writes hosts as Slurm does, such as a,n[08-10,12], and keeps their order.
func Compress(hosts []string) string {
	var entries []string
	for len(hosts) > 0 {
		prefix := strings.TrimRight(hosts[0], digits)
		count := 1
		for isNumbered(hosts[0], prefix) && count < len(hosts) && isNumbered(hosts[count], prefix) {
			count++
		}
		entry := hosts[0]
		if count > 1 {
			entry = prefix + "[" + numberRanges(hosts[:count], len(prefix)) + "]"
		}
		entries, hosts = append(entries, entry), hosts[count:]
	}
	return strings.Join(entries, ",")
}

const digits = "0123456789"

func isNumbered(host, prefix string) bool {
	const maxDigits = 9
	return strings.TrimRight(host, digits) == prefix && len(host) > len(prefix) && len(host) <= len(prefix)+maxDigits
}

// numberRanges lists the numbers that follow the hosts' common prefix.
func numberRanges(hosts []string, prefixLength int) string {
	var ranges []string
	for len(hosts) > 0 {
		text := hosts[0][prefixLength:]
		first, _ := strconv.Atoi(text)
		count := 1
		for count < len(hosts) && hosts[count][prefixLength:] == fmt.Sprintf("%0*d", len(text), first+count) {
			count++
		}
		if count > 1 {
			text += "-" + hosts[count-1][prefixLength:]
		}
		ranges, hosts = append(ranges, text), hosts[count:]
	}
	return strings.Join(ranges, ",")
}
