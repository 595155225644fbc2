//go:build unix

package e2e_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
)

// stubborn leaves the work to the child of an orphan. It ignores requests to
// stop, and has a process group of its own, as under timeout(1).
const stubborn = `(bash -c 'set -m; (trap "" TERM; echo started; sleep 600; echo too late) & wait' &); sleep 600`

const diedOfSignal = -1

// wrapped is a running "signalbox lock run".
type wrapped struct {
	testing.TB
	cmd    *exec.Cmd
	output *bufio.Reader
}

func (c server) lockRun(flags, script string) wrapped {
	c.Helper()
	reader, writer, err := os.Pipe()
	require.NoError(c, err)
	require.NoError(c, reader.SetReadDeadline(time.Now().Add(time.Minute))) // only so that a failure ends
	args := append(append([]string{"lock", "run", "job", "--server", c.URL}, strings.Fields(flags)...), "--", "sh", "-c", script)
	cmd := binary.Command([]string{"BINARY=" + string(binary)}, args...)
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as under cron, even if the tests have a terminal
	require.NoError(c, cmd.Start())
	require.NoError(c, writer.Close())
	c.Cleanup(func() { _, _ = cmd.Process.Kill(), reader.Close() })
	return wrapped{TB: c.TB, cmd: cmd, output: bufio.NewReader(reader)}
}

func (w wrapped) expectLine(part string) wrapped {
	w.Helper()
	line, err := w.output.ReadString('\n')
	require.NoError(w, err)
	require.Contains(w, line, part)
	return w
}

// finish reads the output to its end, which comes only when every descendant is gone.
func (w wrapped) finish(status int) string {
	w.Helper()
	rest, err := io.ReadAll(w.output)
	require.NoError(w, err)
	_ = w.cmd.Wait()
	assert.Equal(w, status, w.cmd.ProcessState.ExitCode(), "%s", rest)
	return string(rest)
}

func (c server) expectNoLockInUse() {
	c.Helper()
	assert.Empty(c, apitest.Must[api.LocksReply](c.Client, "/locks?inUse=true", "").Locks)
}

func TestLockRunPassesOnTheStatusAndLetsTheCommandSaveCheckpoints(t *testing.T) {
	c := embeddedSite(t).serve()
	output := c.lockRun("--work monday", `"$BINARY" checkpoint save --step extract; sleep 600 & exit 3`).finish(3)
	assert.Equal(t, "Saved step 'extract' of 'monday'.\n", output)
	c.expectNoLockInUse()
}

func TestLockRunDoesNotStartWhenTheAnswerIsNo(t *testing.T) {
	c := embeddedSite(t).serve()
	assert.Contains(t, c.lockRun("--group sales --region centralus", "echo ran").finish(75), "not started: Region centralus is the standby")

	holder := c.lockRun("--group sales --region eastus", "echo started; sleep 600").expectLine("started")
	assert.Contains(t, c.lockRun("", "echo ran").finish(75), "not started: Lock 'job' is held by")
	impatient := c.lockRun("--if-busy wait", "echo ran").expectLine("number 1 in the queue")
	patient := c.lockRun("--if-busy wait", "echo ran").expectLine("number 2 in the queue")

	require.NoError(t, impatient.cmd.Process.Signal(os.Interrupt))
	assert.NotContains(t, impatient.finish(diedOfSignal), "ran")
	require.NoError(t, holder.cmd.Process.Signal(syscall.SIGTERM))
	holder.finish(128 + int(syscall.SIGTERM))
	assert.Equal(t, "ran\n", patient.finish(0))
	c.expectNoLockInUse()
}

func TestLockRunStopsEverythingWhenTheLockIsLost(t *testing.T) {
	for why, lose := range map[string]func(server){
		"by an operator": func(c server) { c.Do(http.MethodPost, "/locks/break", `{"lock":"job","reason":"test"}`) },
		"by a failover": func(c server) {
			c.Do(http.MethodPost, "/witness/sales/failover", `{"to":"centralus","expectEpoch":1,"reason":"test","force":true}`)
		},
		"could not be renewed in time": func(c server) { c.process.Stop() },
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			c := embeddedSite(t).serve()
			job := c.lockRun("--ttl 6s --group sales --region eastus", stubborn).expectLine("started")
			lose(c)
			assert.Contains(t, job.finish(76), why)
		})
	}
}

func TestACommandDoesNotOutliveALockRunThatIsKilled(t *testing.T) {
	t.Parallel()
	c := embeddedSite(t).serve()
	job := c.lockRun("--ttl 6s", stubborn).expectLine("started")
	// The command can speak before its guard has been told of it. A renewal comes after both.
	require.Eventually(t, func() bool {
		reply, err := apitest.Call[api.LocksReply](c.Client, "/locks?name=job", "")
		return err == nil && slices.ContainsFunc(reply.Locks[0].Holders, func(h api.Holder) bool { return h.ExpiresAt.Sub(h.Since) > 7*time.Second })
	}, time.Minute, 50*time.Millisecond)
	require.NoError(t, job.cmd.Process.Kill())
	assert.Empty(t, job.finish(diedOfSignal))
}
