package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var errInterrupted = errors.New("interrupted")

// exitAfter exits with the status of run, whose context ends at the first
// signal to stop. A second one ends the process at once.
func exitAfter(run func(context.Context) int) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, stop := context.WithCancelCause(context.Background())
	go func() {
		var cause error
		if <-signals == os.Interrupt {
			cause = errInterrupted
		}
		signal.Stop(signals)
		stop(cause)
	}()

	status := run(ctx)
	if status != 0 && errors.Is(context.Cause(ctx), errInterrupted) {
		dieOfInterrupt()
	}
	os.Exit(status)
}

// dieOfInterrupt makes a calling shell stop its script or loop, which it does
// only if the program that it was waiting for died of Ctrl-C too.
func dieOfInterrupt() {
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(os.Interrupt) == nil {
		time.Sleep(time.Second) // another thread may receive it
	}
}
