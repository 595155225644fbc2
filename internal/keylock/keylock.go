// Package keylock provides a mutex for every key, kept only while it is in use.
package keylock

import "sync"

// Set is a set of mutexes. Its zero value is ready to use.
type Set[K comparable] struct {
	mu      sync.Mutex
	entries map[K]*entry
}

type entry struct {
	sync.Mutex
	users int // the holder and those waiting
}

// Lock takes key's mutex and reports whether someone else had it first.
func (s *Set[K]) Lock(key K) (waited bool) {
	s.mu.Lock()
	e, waited := s.entries[key]
	if !waited {
		if s.entries == nil {
			s.entries = map[K]*entry{}
		}
		e = &entry{}
		s.entries[key] = e
	}
	e.users++
	s.mu.Unlock()

	e.Lock()
	return waited
}

// Unlock gives key's mutex back.
func (s *Set[K]) Unlock(key K) {
	s.mu.Lock()
	e := s.entries[key]
	if e.users--; e.users == 0 {
		delete(s.entries, key)
	}
	s.mu.Unlock()

	e.Unlock()
}
