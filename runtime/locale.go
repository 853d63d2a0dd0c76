// Package runtime tells a Go worker which locale it is.
package runtime

// Locale is this process's place in the job. Treat its fields as read-only.
type Locale struct {
	ID, NumLocales    int
	LocalID, NumLocal int
	NodeID, NumNodes  int
	Host              string
	CPUs              string
	NUMA              []int
	GPUs              []string
	NIC               string
	Oversubscribed    bool
	GPUSharers        int

	launched bool
}

// Init returns the process's Locale.
func Init() (*Locale, error) { return readLocale() }
