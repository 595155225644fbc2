//go:build unix

package supervise

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// guardScript reads the command's id, and kills it with its group and their
// descendants when its input closes. That happens however this process ends,
// even by SIGKILL. It finds them all before it signals any, since a process
// whose parent has died cannot be found.
const guardScript = `
tree() { echo "$1"; for child in $(pgrep -P "$1"); do tree "$child"; done; }
read -r command || exit
read -r _
for pid in $(for member in "$command" $(pgrep -g "$command"); do tree "$member"; done); do
	kill -s KILL -- "-$pid" "$pid"
done`

// family is a command's process group, together with the descendants that have
// left it, as those under timeout(1) do.
type family struct {
	guard    *exec.Cmd
	lifeline io.WriteCloser
	// group is 0 at a terminal, where the command stays in the shell's job so that
	// prompts, pagers and Ctrl-C work as usual.
	group int

	mu sync.Mutex
	// members are remembered, since one whose parent has died cannot be found again.
	members map[int32]*process.Process
}

func startFamily(cmd *exec.Cmd) (f *family, err error) {
	// A suspended supervisor renews nothing and stops nothing.
	signal.Ignore(syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)

	f = &family{guard: exec.Command("/bin/sh", "-c", guardScript), members: map[int32]*process.Process{}} //nolint:noctx // end stops it
	f.guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if f.lifeline, err = f.guard.StdinPipe(); err == nil {
		err = f.guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the guard process: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !inForeground()}
	if err := cmd.Start(); err != nil {
		f.end()
		return nil, err
	}
	pid := cmd.Process.Pid
	fmt.Fprintln(f.lifeline, pid)
	if cmd.SysProcAttr.Setpgid {
		f.group = pid
	}
	if root, err := process.NewProcess(int32(pid)); err == nil { //nolint:gosec // a process id
		f.members[root.Pid] = root
	}
	return f, nil
}

func (f *family) terminate() { f.signal(syscall.SIGTERM) }

func (f *family) kill() {
	f.signal(syscall.SIGSTOP) // so that none starts a child between being found and being killed
	f.signal(syscall.SIGKILL)
}

func (f *family) end() {
	f.kill()
	_ = f.guard.Process.Kill()
	_ = f.guard.Wait()
}

func (f *family) signal(sig syscall.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.discover()
	if f.group != 0 {
		_ = syscall.Kill(-f.group, sig)
	}
	for _, member := range f.members {
		if !f.inGroup(member.Pid) {
			_ = member.SendSignal(sig)
		}
	}
}

// discover brings members up to date.
func (f *family) discover() {
	var pending []int32
	for pid, member := range f.members {
		// IsRunning is false for another process that has been given the same id.
		if running, _ := member.IsRunning(); running {
			pending = append(pending, pid)
		} else {
			delete(f.members, pid)
		}
	}
	if len(pending) == 0 && (f.group == 0 || syscall.Kill(-f.group, 0) != nil) {
		return
	}
	children := map[int32][]*process.Process{}
	all, _ := process.Processes() // without a list, the group is still signalled
	for _, p := range all {
		if parent, err := p.Ppid(); err == nil {
			children[parent] = append(children[parent], p)
		}
		if f.inGroup(p.Pid) {
			pending = append(pending, p.Pid)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, child := range children[pending[0]] {
			f.members[child.Pid], pending = child, append(pending, child.Pid)
		}
		delete(children, pending[0])
	}
}

func (f *family) inGroup(pid int32) bool {
	group, err := unix.Getpgid(int(pid))
	return err == nil && f.group != 0 && group == f.group
}

// inForeground reports whether this process is the job that a terminal is talking to.
func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground == own
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
