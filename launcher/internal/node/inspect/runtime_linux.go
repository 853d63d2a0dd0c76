package inspect

import (
	"bufio"
	"io"
	"os"
	"strings"

	"github.com/golaunch/golaunch/internal/contract"
	"github.com/golaunch/golaunch/launcher/internal/base/procfs"
)

// runtimeCall returns the call of golaunch's runtime in which a process has been
// waiting for a while, such as "Recv(from 3, tag 7)", or "".
func runtimeCall(pid int) string {
	const longestCall = 256
	descriptors, _ := os.ReadDir(procfs.Path(pid, "fd"))
	for _, descriptor := range descriptors {
		path := procfs.Path(pid, "fd/"+descriptor.Name())
		if target, _ := os.Readlink(path); target != "/memfd:"+contract.WaitingFile+" (deleted)" {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return ""
		}
		defer file.Close()
		call, _ := bufio.NewReader(io.LimitReader(file, longestCall)).ReadString('\n')
		return strings.TrimSuffix(call, "\n")
	}
	return ""
}
