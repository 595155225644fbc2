package standin

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// loopbackClient keeps a real pipeline from calling the real hosts that it names.
// It uses no proxy and looks up no name.
func loopbackClient() *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, // so that nothing outlives Close
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			address, err := loopbackAddress(address)
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
}

func loopbackAddress(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("the stand-in calls loopback addresses only, and %s is not one", host)
	}
	return net.JoinHostPort(host, port), nil
}
