//go:build unix

package supervise

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// guardScript leads the process group, and kills it when its input closes. That
// happens however this process ends, even by SIGKILL.
const guardScript = `trap '' HUP INT QUIT TERM; read _; kill -s KILL 0`

// family is a process group.
type family struct {
	guard    *exec.Cmd
	lifeline io.Closer
	// terminal is set if the group was put in its foreground.
	terminal *os.File
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	// A suspended supervisor renews nothing and stops nothing.
	signal.Ignore(syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)

	guard := exec.Command("/bin/sh", "-c", guardScript) //nolint:noctx // it ends with its input
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the guard process: %w", err)
	}
	f := &family{guard: guard, lifeline: lifeline, terminal: foregroundTerminal(cmd.Stdin)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	f.bringToForeground(guard.Process.Pid)
	if err := cmd.Start(); err != nil {
		f.end()
		return nil, err
	}
	return f, nil
}

func (f *family) terminate() { _ = syscall.Kill(-f.guard.Process.Pid, syscall.SIGTERM) }

func (f *family) kill() { _ = syscall.Kill(-f.guard.Process.Pid, syscall.SIGKILL) }

func (f *family) end() {
	f.kill()
	_ = f.lifeline.Close()
	_ = f.guard.Wait()
	f.bringToForeground(ownGroup())
}

// bringToForeground lets a group read the terminal, as for a password prompt.
func (f *family) bringToForeground(group int) {
	if f.terminal != nil {
		_ = unix.IoctlSetPointerInt(int(f.terminal.Fd()), unix.TIOCSPGRP, group)
	}
}

func foregroundTerminal(stdin io.Reader) *os.File {
	file, ok := stdin.(*os.File)
	if !ok {
		return nil
	}
	if group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP); err != nil || group != ownGroup() {
		return nil
	}
	return file
}

func ownGroup() int {
	group, _ := unix.Getpgid(0)
	return group
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
