//go:build cgo && linux

package ucx

import (
	"os"
	"path/filepath"
	"strings"
)

// UCX reads some settings from the environment only, and some of those when it is loaded.
var (
	forced = map[string]string{
		// Go's panics rely on these signals.
		"UCX_HANDLE_ERRORS": "none", "UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0",
		// Go gives pages back without libc, so even UCX's hooks would not see that. A
		// cached registration would then send what the old pages held. The second
		// variable is for the cache that InfiniBand had of its own up to UCX 1.15.
		"UCX_RCACHE_ENABLE": "no", "UCX_IB_REG_METHODS": "direct",
	}

	loadDefaults = map[string]string{
		"UCX_MEM_EVENTS": "no", // its hooks rewrite libc's mmap while other threads run
		"UCX_LOG_FILE":   "stderr",
		// The GPU transports would start the driver.
		"UCX_MODULES":              "^cuda,rocm",
		"UCX_WARN_UNUSED_ENV_VARS": "no",
	}
	openDefaults = map[string]string{
		"UCX_TLS":             "^sm",  // shared memory is ours to do
		"UCX_TCP_RX_SEG_SIZE": "512k", // for maxLoan
		"UCX_TCP_CONN_NB":     "y",    // or a silent node would hold up every call
	}
)

// choices holds the names of the settings that the user or the site has made.
type choices map[string]bool

// readChoices looks in the environment, and in the files that UCX reads. The folder
// of its library is empty until that is loaded.
func readChoices(libraryFolder string) choices {
	made := choices{}
	folders := []string{"/etc/ucx", os.Getenv("HOME"), os.Getenv("UCX_CONFIG_DIR"), "."}
	if libraryFolder != "" {
		folders = append(folders, libraryFolder+"/../etc/ucx")
	}
	for _, folder := range folders {
		text, _ := os.ReadFile(filepath.Join(folder, "ucx.conf"))
		for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
			if end := strings.IndexAny(line, "=:"); end >= 0 {
				made[strings.TrimSpace(line[:end])] = true
			}
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			made[name] = true
		}
	}
	return made
}

// withSettings runs start with the forced settings, and with the defaults that
// nobody has chosen otherwise. It sets them only meanwhile, so children get none.
func withSettings(defaults map[string]string, made choices, start func() error) error {
	for _, settings := range []map[string]string{forced, defaults} {
		for name, value := range settings {
			if _, isForced := forced[name]; made[name] && !isForced {
				continue
			}
			if previous, wasSet := os.LookupEnv(name); wasSet {
				defer os.Setenv(name, previous)
			} else {
				defer os.Unsetenv(name)
			}
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	return start()
}
