// Package keylock provides a first-come mutex for every key, kept only while it is in use.
package keylock

import (
	"context"
	"sync"
)

// Set is a set of mutexes. Its zero value is ready to use.
type Set[K comparable] struct {
	mu      sync.Mutex
	entries map[K]entry
}

type entry struct {
	// users counts the holder and those waiting.
	users int
	// turn passes the mutex on. It is made by the first to wait.
	turn chan struct{}
}

// Lock takes key's mutex.
func (s *Set[K]) Lock(key K) {
	if turn := s.join(key); turn != nil {
		<-turn
	}
}

// LockContext takes key's mutex unless ctx ends first, and reports whether it had to wait.
func (s *Set[K]) LockContext(ctx context.Context, key K) (waited bool, err error) {
	turn := s.join(key)
	if turn == nil {
		return false, nil
	}
	select {
	case <-turn:
		return true, nil
	case <-ctx.Done():
		s.leave(key)
		return true, ctx.Err()
	}
}

// Unlock gives key's mutex back.
func (s *Set[K]) Unlock(key K) {
	if turn := s.leave(key); turn != nil {
		turn <- struct{}{}
	}
}

// join returns nil if the mutex was free.
func (s *Set[K]) join(key K) (turn chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries = map[K]entry{}
	}
	e := s.entries[key]
	if e.users++; e.users > 1 && e.turn == nil {
		e.turn = make(chan struct{}, 1)
	}
	s.entries[key] = e
	return e.turn
}

// leave returns nil if nobody is left.
func (s *Set[K]) leave(key K) (turn chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[key]
	if e.users--; e.users == 0 {
		delete(s.entries, key)
		return nil
	}
	s.entries[key] = e
	return e.turn
}
