package store

import "fmt"

// The stricter of Table Storage's and Cosmos DB's limits. Every implementation
// enforces them, so that what works on a laptop works in Azure.
const (
	MaxWrites    = 100
	MaxListed    = 1000
	MaxKeyBytes  = 255
	MaxRowBytes  = 15 << 16 // fifteen 64 KiB properties fit a 1 MiB entity
	MaxSentBytes = 1400_000 // 2 MB once base64 and each write's headers are added
)

// Check reports whether a store may be asked for the key.
func (k Key) Check() error {
	if err := checkKey(k.Partition); err != nil {
		return err
	}
	return checkKey(k.Row)
}

// Check reports whether a store may be asked for the range.
func (r Range) Check() error {
	if r.Limit < 1 || r.Limit > MaxListed {
		return fmt.Errorf("%w: cannot list %d rows", ErrLimit, r.Limit)
	}
	if err := (Key{r.Partition, r.After}).Check(); err != nil {
		return err
	}
	return checkKey(r.Before)
}

// CheckBatch reports whether a store may be asked to commit the writes.
func CheckBatch(partition string, writes []Write) error {
	if len(writes) == 0 || len(writes) > MaxWrites {
		return fmt.Errorf("%w: a batch of %d writes", ErrLimit, len(writes))
	}
	total := 0
	for i, w := range writes {
		if err := checkWrite(partition, w, writes[:i]); err != nil {
			return err
		}
		total += len(w.Value)
	}
	if total > MaxSentBytes {
		return fmt.Errorf("%w: a batch of %d bytes", ErrLimit, total)
	}
	return nil
}

func checkWrite(partition string, w Write, earlier []Write) error {
	if len(w.Value) > MaxRowBytes {
		return fmt.Errorf("%w: row %s has %d bytes", ErrLimit, w.Row, len(w.Value))
	}
	if w.Delete && w.Inserts() {
		return fmt.Errorf("%w: deleting row %s needs a version", ErrLimit, w.Row)
	}
	for _, other := range earlier {
		if other.Row == w.Row {
			return fmt.Errorf("%w: row %s is in the batch twice", ErrLimit, w.Row)
		}
	}
	return Key{partition, w.Row}.Check()
}

// checkKey admits only characters that need no escaping in a URL or a filter,
// because the SDK escapes the others wrongly or not at all.
func checkKey(key string) error {
	if key == "" || len(key) > MaxKeyBytes {
		return fmt.Errorf("%w: a key of %d bytes", ErrLimit, len(key))
	}
	for _, c := range []byte(key) {
		if !isPlain(c) && c != '.' && c != '-' && c != '~' {
			return fmt.Errorf("%w: key %q holds %q", ErrLimit, key, c)
		}
	}
	return nil
}

func isPlain(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }
