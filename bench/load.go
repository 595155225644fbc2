package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

var client = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}}

// send makes a request, and fails unless it is answered 200 with want in the body.
func send(method, url, body, want string) ([]byte, error) {
	return sendAs("", method, url, body, want)
}

func sendAs(key, method, url, body, want string) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !bytes.Contains(reply, []byte(want))) {
		err = fmt.Errorf("%s %s: expected %s, got %s %s", method, url, want, response.Status, reply)
	}
	return reply, err
}

func expect(method, url, body, want string) error {
	_, err := send(method, url, body, want)
	return err
}

// cycle takes a lock and gives it back.
type cycle func() error

// rate returns how many cycles a second the clients complete together.
func rate(clients []cycle, d time.Duration) (float64, error) {
	var done atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for _, once := range clients {
		group.Go(func() error {
			for time.Since(start) < d {
				if err := once(); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(done.Load()) / time.Since(start).Seconds(), err
}

var wrkRate = regexp.MustCompile(`Requests/sec:\s+([\d.]+)`)

// readRate uses wrk, since a Go client would take more of the machine than the server does.
func readRate(url string, d time.Duration) (float64, error) {
	seconds := strconv.Itoa(max(1, int(d.Seconds())))
	output, err := exec.CommandContext(context.Background(), "wrk", "-t1", "-c64", "-d"+seconds, url).CombinedOutput() //nolint:gosec // our own server
	if err != nil {
		return 0, fmt.Errorf("wrk: %w: %s", err, output)
	}
	match := wrkRate.FindSubmatch(output)
	if match == nil || bytes.Contains(output, []byte("Non-2xx")) || bytes.Contains(output, []byte("Socket errors")) {
		return 0, fmt.Errorf("wrk saw failures: %s", output)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
