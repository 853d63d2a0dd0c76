package runtime

import (
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/runtime/internal/comm"
	"github.com/golaunch/golaunch/runtime/internal/inherit"
)

// membership is embedded under this name, so that it is not exported.
type membership = comm.Membership

func (l *Locale) startSession() {
	config := comm.Config{
		ID: l.ID, Locales: l.NumLocales, Node: fmt.Sprint(l.NodeID, " ", l.Host), SpansNodes: l.NumLocal != l.NumLocales,
		NIC: l.NIC, Crowded: l.isCrowded(),
	}
	if l.NumLocales > 1 {
		fd, err := l.findPMI()
		config.OpenPMI = func() (*os.File, error) {
			if err != nil {
				return nil, err
			}
			return duplicatePMI(fd)
		}
	}
	l.join(config)
}

func (l *Locale) join(config comm.Config) {
	l.membership = comm.New(config, l)
	l.session = comm.Of(l)
	l.session.Start()
}

func init() {
	comm.NewLocale = func(config comm.Config) comm.Locale {
		l := &Locale{CPUs: allowedCPUs(), Oversubscribed: true}
		l.place(config.ID, config.InProcess.Nodes)
		l.Host = fmt.Sprint("node", l.NodeID)
		l.join(config)
		return l
	}
}

// isCrowded has to guess under another launcher, where a process with one CPU
// has most likely been given it.
func (l *Locale) isCrowded() bool {
	return l.Oversubscribed || !l.launched && runtime.NumCPU() > 1 && l.NumLocal > runtime.NumCPU()
}

// findPMI says nothing on the descriptor, since an MPI library may want it.
func (l *Locale) findPMI() (fd int, err error) {
	rank, size := os.Getenv(contract.EnvPMIRank), os.Getenv(contract.EnvPMISize)
	switch {
	case os.Getenv(contract.EnvPMIFD) == "":
		return 0, fmt.Errorf("this job has %d locales but no %s to reach them through: "+
			"start it with golaunch itself (without --pmi none), with mpiexec.hydra, or with srun --mpi=pmi2", l.NumLocales, contract.EnvPMIFD)
	case rank != strconv.Itoa(l.ID) || size != strconv.Itoa(l.NumLocales):
		return 0, fmt.Errorf("this is locale %d of %d, but %s belongs to rank %q of %q: start the job with one launcher only",
			l.ID, l.NumLocales, contract.EnvPMIFD, rank, size)
	}
	return inherit.Descriptor(contract.EnvPMIFD)
}

// duplicatePMI makes a copy, so that closing it leaves an MPI library's alone.
func duplicatePMI(fd int) (*os.File, error) {
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("%s=%d: %w", contract.EnvPMIFD, fd, err)
	}
	return os.NewFile(uintptr(duplicate), contract.EnvPMIFD), nil
}
