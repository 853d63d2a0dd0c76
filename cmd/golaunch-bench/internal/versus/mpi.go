package versus

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// mpiProgram fails unless its ranks, as many as its argument says, are one job.
const mpiProgram = `#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
	int ranks = 1;
	MPI_Init(&argc, &argv);
	MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return ranks != atoi(argv[1]);
}
`

// MPI is `golaunch-bench mpi`.
func MPI(args []string) int {
	s := newSettings("mpi", 10)
	sizes := s.flags.IntSlice("locales", []int{8, 32}, "job sizes")
	compilers := s.flags.StringSlice("mpicc", []string{"mpicc"}, "each MPI's compiler; its mpirun is found by the same name")
	return s.main(args, func() []int { return *sizes }, func(contenders []contender) (problem error) {
		if contenders[0].name != ours || len(s.only) > 0 || s.hosts != "" || s.other != "" {
			return errors.New("it compares golaunch with each MPI's own mpirun on this machine; drop --only, --other and --hosts")
		}
		dir, err := os.MkdirTemp("", "golaunch-bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		program := filepath.Join(dir, "ranks")
		fmt.Printf("%7s  %11s %9s %6s  %s\n", "locales", "golaunch ms", "mpirun ms", "ratio", "compiler")
		for _, compiler := range *compilers {
			if err := compileMPI(compiler, program); err != nil {
				return err
			}
			for _, size := range *sizes {
				results := s.race([]contender{contenders[0], mpirunOf(compiler)}, func(c contender) (time.Duration, error) {
					return s.timed(c.argv(size, false, program, fmt.Sprint(size)), nil)
				})
				mine, theirs := results[0].median().Seconds(), results[1].median().Seconds()
				fmt.Printf("%7d  %11.0f %9.0f %6.2f  %s\n", size, mine*1e3, theirs*1e3, mine/theirs, compiler)
				problem = cmp.Or(problem, results[0].problem, results[1].problem)
			}
		}
		return problem
	})
}

func compileMPI(compiler, program string) error {
	compile := exec.Command(compiler, "-x", "c", "-", "-x", "none", "-o", program)
	compile.Stdin = strings.NewReader(mpiProgram)
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; name an MPI compiler with --mpicc\n%s", compiler, err, output)
	}
	return nil
}

// mpirunOf returns the launcher beside a compiler: mpirun.mpich for mpicc.mpich.
func mpirunOf(compiler string) contender {
	dir, name := filepath.Split(compiler)
	words := []string{dir + strings.Replace(name, "mpicc", "mpirun", 1)}
	if version, _ := exec.Command(words[0], "--version").Output(); bytes.Contains(version, []byte("open-mpi.org")) {
		words = append(words, "--allow-run-as-root", "--oversubscribe")
	}
	return contender{name: "mpirun", command: func(n string) []string { return slices.Concat(words, []string{"-n", n}) }}
}
