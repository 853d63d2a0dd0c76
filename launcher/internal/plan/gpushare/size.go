package gpushare

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const mebibyte = 1 << 20

// ParseSize reads a size such as 10G, 1.5GiB or 512mb. Its units are powers of 1,024.
func ParseSize(text string) (uint64, error) {
	text = strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B")
	unit := 1.0
	for i, letter := range []string{"K", "M", "G", "T"} {
		if number, found := strings.CutSuffix(strings.TrimSuffix(text, "I"), letter); found {
			text, unit = number, math.Pow(1024, float64(i+1))
			break
		}
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if bytes := number * unit; err == nil && bytes >= mebibyte && bytes < 1<<60 {
		return uint64(bytes), nil
	}
	return 0, errors.New("write a size of 1M or more, such as 512M or 10G")
}

func formatSize(bytes uint64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%d MiB", bytes/mebibyte)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<30)), ".0") + " GiB"
}
