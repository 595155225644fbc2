package supervise

import (
	"os/exec"
	"time"
)

// Command is a [Process] of the operating system.
type Command struct {
	cmd    *exec.Cmd
	family *family
	exited chan struct{}
}

// Start starts cmd so that it and its descendants can be stopped together, and
// do not outlive this process.
func Start(cmd *exec.Cmd) (*Command, error) {
	cmd.WaitDelay = time.Second // a descendant may keep its output open
	family, err := startFamily(cmd)
	if err != nil {
		return nil, err
	}
	c := &Command{cmd: cmd, family: family, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports how it ended
		// What it left in the background would go on without the lock.
		family.end()
		close(c.exited)
	}()
	return c, nil
}

// Exited implements [Process].
func (c *Command) Exited() <-chan struct{} { return c.exited }

// Terminate implements [Process].
func (c *Command) Terminate() { c.family.terminate() }

// Kill implements [Process].
func (c *Command) Kill() { c.family.kill() }

// ExitCode returns the status that a shell would report, once the command has exited.
func (c *Command) ExitCode() int { return exitCode(c.cmd.ProcessState) }

// PID returns the command's process id.
func (c *Command) PID() int { return c.cmd.Process.Pid }
