package standin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Only the decision is tested, so that nothing is dialled even if it is wrong.
func TestOnlyLoopbackAddressesMayBeDialled(t *testing.T) {
	for address, want := range map[string]string{"127.0.0.1:80": "127.0.0.1:80", "[::1]:80": "[::1]:80", "LocalHost:80": "127.0.0.1:80"} {
		got, err := loopbackAddress(address)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, address := range []string{"host.invalid:443", "localhost.invalid:80", "192.0.2.1:80", "0.0.0.0:80", ":80"} {
		_, err := loopbackAddress(address)
		assert.ErrorContains(t, err, "loopback addresses only", address)
	}
}
