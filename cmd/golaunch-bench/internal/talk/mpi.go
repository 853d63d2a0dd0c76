package talk

import (
	_ "embed" // for the C program
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// The C program is these, in this order.
var (
	//go:embed peer/common.c
	commonSource string
	//go:embed peer/updates.c
	updatesSource string
	//go:embed peer/halo.c
	haloSource string
	//go:embed peer/talk.c
	mainSource string
)

// mpi is how to build and start a program with one implementation, under the
// names that Debian gives its commands.
type mpi struct {
	compiler       string
	launcher       []string
	bound, crowded []string // its options with a core for each rank, and without
	overTCP        []string // its variables
}

var mpis = map[string]mpi{
	"mpich": {
		compiler: "mpicc.mpich", launcher: []string{"mpiexec.hydra"},
		bound: []string{"-bind-to", "core"}, overTCP: []string{"MPIR_CVAR_NOLOCAL=1"},
	},
	"openmpi": {
		compiler: "mpicc.openmpi", launcher: []string{"mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"},
		bound: []string{"--bind-to", "core"}, crowded: []string{"--bind-to", "none"},
		overTCP: []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=lo"},
	},
}

type builtPeer struct {
	mpi
	program string
}

func (m mpi) build(folder string) (*builtPeer, error) {
	program := filepath.Join(folder, "talk")
	compile := exec.Command(m.compiler, "-O2", "-o", program, "-x", "c", "-", "-x", "none")
	compile.Stdin = strings.NewReader(commonSource + updatesSource + haloSource + mainSource)
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the MPI program: %w; install that MPI's headers, or give --mpi none\n%s", err, out)
	}
	return &builtPeer{m, program}, nil
}

func (p *builtPeer) command(s setting) []string {
	binding := p.bound
	if s.locales > runtime.NumCPU() {
		binding = p.crowded
	}
	return slices.Concat(p.launcher, binding, []string{"-n", strconv.Itoa(s.locales), p.program}, s.works)
}

func (p *builtPeer) environment(s setting) []string {
	if s.overTCP {
		return slices.Concat(loopback, p.overTCP)
	}
	return []string{"UCX_NET_DEVICES=lo"}
}
