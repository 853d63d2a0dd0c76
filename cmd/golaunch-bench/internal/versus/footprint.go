package versus

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// reportFootprint measures the launcher and its agent, without the locales.
func reportFootprint(golaunch contender, locales int) error {
	const settle, quietSpell = time.Second, 5 * time.Second
	fmt.Println()
	for _, flood := range [][]string{{"yes"}, {"cat", "/dev/zero"}} {
		err := watch(golaunch.argv(locales, false, flood...), func(processes []string) {
			time.Sleep(settle)
			kilobytes := 0
			for _, process := range processes {
				kilobytes += number(process+"/status", "VmHWM:")
			}
			fmt.Printf("peak memory while `%s` floods a stalled reader: %.1f MB\n", strings.Join(flood, " "), float64(kilobytes)*1024/1e6)
		})
		if err != nil {
			return err
		}
	}
	return watch(golaunch.argv(locales, false, "sleep", "60"), func(processes []string) {
		before := cpuTime(processes)
		time.Sleep(quietSpell)
		fmt.Printf("CPU time in %v of a quiet job: %.2f ms\n", quietSpell, (cpuTime(processes)-before).Seconds()*1e3)
	})
}

// watch starts a job whose output is never read, and gives measure the /proc
// folders of the launcher and its children.
func watch(argv []string, measure func(processes []string)) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	time.Sleep(time.Second)
	processes := []string{"/proc/" + strconv.Itoa(cmd.Process.Pid)}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		if number(process+"/status", "PPid:") == cmd.Process.Pid {
			processes = append(processes, process)
		}
	}
	measure(processes)
	_, _ = cmd.Process.Signal(syscall.SIGTERM), stdout.Close()
	_ = cmd.Wait() // it reports the signal
	return nil
}

func cpuTime(processes []string) (total time.Duration) {
	for _, process := range processes {
		threads, _ := filepath.Glob(process + "/task/*/schedstat")
		for _, thread := range threads {
			total += time.Duration(number(thread, ""))
		}
	}
	return total
}

// number returns the first number after a key in a file, or 0.
func number(path, key string) (n int) {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), key)
	_, _ = fmt.Sscan(rest, &n)
	return n
}
