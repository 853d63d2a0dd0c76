package runtime

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
)

// readLocale fills in identity and partition from the launcher's variables.
func readLocale() (*Locale, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("reading the host name: %w", err)
	}
	var env environment
	l := &Locale{
		Host:           host,
		CPUs:           os.Getenv(contract.EnvCPUs),
		GPUs:           commaList(contract.EnvGPUs),
		NIC:            os.Getenv(contract.EnvNIC),
		Oversubscribed: env.number(contract.EnvOversubscribed, 0) != 0,
		GPUSharers:     env.number(contract.EnvGPUSharers, 0),
		launched:       os.Getenv(contract.EnvLocaleID) != "",
	}
	for _, domain := range commaList(contract.EnvNUMA) {
		l.NUMA = append(l.NUMA, env.parse(contract.EnvNUMA, domain))
	}
	if l.launched {
		l.ID, l.NumLocales = env.position(contract.EnvLocaleID, contract.EnvNumLocales)
		l.LocalID, l.NumLocal = env.position(contract.EnvLocalID, contract.EnvNumLocal)
		l.NodeID, l.NumNodes = env.position(contract.EnvNodeID, contract.EnvNumNodes)
	} else {
		l.readRank(&env)
	}
	if l.CPUs == "" {
		l.CPUs = allowedCPUs()
	}
	return l, env.err
}

// environment reads numbers and keeps the first mistake.
type environment struct{ err error }

func (e *environment) parse(name, text string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil && e.err == nil {
		e.err = fmt.Errorf("%s holds %q, which is not a whole number: unset it and let the launcher set it", name, text)
	}
	return int(n)
}

func (e *environment) number(name string, unset int) int {
	if text := os.Getenv(name); text != "" {
		return e.parse(name, text)
	}
	return unset
}

// position reads "this is number id out of count".
func (e *environment) position(idName, countName string) (id, count int) {
	id, count = e.number(idName, 0), e.number(countName, 1)
	if id >= count && e.err == nil {
		e.err = fmt.Errorf("%s (%d) must be below %s (%d): unset both and let the launcher set them", idName, id, countName, count)
	}
	return id, count
}

func commaList(name string) []string {
	return strings.FieldsFunc(os.Getenv(name), func(r rune) bool { return r == ',' || r == ' ' })
}

// allowedCPUs is the process's affinity, or empty where there is no /proc.
func allowedCPUs() string {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if list, ok := strings.CutPrefix(line, "Cpus_allowed_list:"); ok {
			return strings.TrimSpace(list)
		}
	}
	return ""
}
