package supervise

import (
	"fmt"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// family is a job object, which Windows kills when this process ends.
type family struct{ job windows.Handle }

func startFamily(cmd *exec.Cmd) (*family, error) {
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	f := &family{job: job}
	if err := cmd.Start(); err != nil {
		f.end()
		return nil, err
	}
	var assigned error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assigned = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err != nil || assigned != nil {
		// Without the job it could not be stopped, unless it has ended already.
		_ = cmd.Process.Kill()
	}
	return f, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return job, err
}

// terminate kills, since Windows has no signal that asks any process to stop.
func (f *family) terminate() { f.kill() }

func (f *family) kill() { _ = windows.TerminateJobObject(f.job, 1) }

func (f *family) end() {
	f.kill()
	_ = windows.CloseHandle(f.job)
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }
