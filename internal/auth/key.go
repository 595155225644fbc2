package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// keyPrefix lets people and secret scanners recognise a key.
const keyPrefix = "sbx_"

// NewKey returns a new API key.
func NewKey() string { return keyPrefix + rand.Text() + rand.Text() }

// HashKey returns the form of a key that goes into the configuration. A key is
// long and random, so a slow hash would add nothing.
func HashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return "sha256:" + hex.EncodeToString(sum[:])
}
