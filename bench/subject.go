package main

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// subject is a server, and the program that calls it.
type subject struct {
	url string
	// key is empty for one without credentials.
	key    string
	binary testenv.Binary
}

func (s subject) get(path string) error {
	_, err := sendAs(s.key, http.MethodGet, s.url+path, "", "{")
	return err
}

func (s subject) post(path, body, want string) error {
	_, err := sendAs(s.key, http.MethodPost, s.url+path, body, want)
	return err
}

func (s subject) cli(args ...string) error {
	output, err := s.binary.Command([]string{"SIGNALBOX_SERVER=" + s.url}, args...).CombinedOutput()
	if err != nil {
		return errors.Join(err, errors.New(strings.TrimSpace(string(output))))
	}
	return nil
}

// time returns the median of the rounds, whose number do is given.
func (b *bench) time(do func(round int) error) (time.Duration, error) {
	times := make([]time.Duration, b.rounds)
	for n := range times {
		start := time.Now()
		if err := do(n); err != nil {
			return 0, err
		}
		times[n] = time.Since(start)
	}
	return median(times), nil
}
