// Package fault holds the errors that are meant for a caller to read.
package fault

import (
	"errors"
	"fmt"
)

// Class says whose problem an error is. The API maps each class to one status.
type Class int

// The classes. Any error that is not an [Error] counts as Unavailable.
const (
	Unavailable Class = iota
	Invalid
	Unauthenticated
	Forbidden
	NotFound
	Conflict
	TooLarge
)

// Error has a stable code for programs and a message for people.
type Error struct {
	Class   Class
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an [Error] with a formatted message.
func New(class Class, code, format string, args ...any) error {
	return &Error{Class: class, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalidf reports a request that can never succeed as written.
func Invalidf(format string, args ...any) error {
	return New(Invalid, "invalid_request", format, args...)
}

// Public returns err as a caller may see it. The details of one that is not an
// [Error] are for the log alone.
func Public(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{
		Class: Unavailable, Code: "store_unavailable",
		Message: "the store did not answer, so the outcome is unknown; send the same request again. The server's log has the cause",
	}
}

// ClassOf returns the class of err.
func ClassOf(err error) Class { return Public(err).Class }

// First returns the first error that is not nil, for checks that are listed together.
func First(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
