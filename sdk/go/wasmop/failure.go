package wasmop

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"wasmop.dev/sdk/internal/wire"
)

// Failure is an error with instructions for the host, also when it is wrapped. As for any error,
// the host reports it on the parent, and writes and prunes no child.
type Failure struct {
	// Message gives the cause and its remedy.
	Message string
	// Permanent waits for the parent, or something the call read, to change, in place of a retry.
	Permanent bool
	// Reason is that of the condition and the Event, in UpperCamelCase.
	Reason string
	// Status is written all the same, unless it is nil.
	Status any
	// Events are sent besides the failure's own.
	Events []Event
	// Memo is as in a [Response].
	Memo string
}

func (f *Failure) Error() string { return f.Message }

// Permanentf makes a permanent [Failure], with a message as from fmt.Errorf.
func Permanentf(format string, arguments ...any) error {
	return &Failure{Message: fmt.Errorf(format, arguments...).Error(), Permanent: true}
}

// Error says why the host gave no answer. If the plugin returns it, [Invalid] is a permanent
// failure and the other kinds are retried.
type Error struct {
	Kind ErrorKind
	// Message is written for the user and names the remedy.
	Message string
}

func (e *Error) Error() string { return e.Message }

// ErrorKind sorts an [Error].
type ErrorKind uint8

const (
	// Denied means that the Reconciler's permissions, or RBAC, do not allow it.
	Denied ErrorKind = iota
	// NotFound means that there is no such revision, path, kind, Pod or tool.
	NotFound
	// Invalid means that the request, or the content it led to, is wrong.
	Invalid
	// Unavailable means that a server could not be reached or failed.
	Unavailable
)

func (k ErrorKind) String() string { return nameOf(k, "denied", "not-found", "invalid", "unavailable") }

// nameOf gives an enum's name in the interface.
func nameOf[Enum ~uint8](value Enum, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprint(uint8(value))
}

func unpack[T any](answer wire.Answer[T]) (T, error) {
	if answer.Case == wire.Failed {
		return answer.Ok, &Error{ErrorKind(answer.Err.Kind), answer.Err.Message}
	}
	return answer.Ok, nil
}

func failureOf(err error) wire.Failure {
	var failure Failure
	if own, is := errors.AsType[*Failure](err); is {
		failure = *own
	} else if refusal, is := errors.AsType[*Error](err); is {
		failure.Permanent = refusal.Kind == Invalid
		if refusal.Kind == Denied {
			failure.Reason = "Forbidden"
		}
	} else {
		_, failure.Permanent = errors.AsType[*ToolError](err)
	}
	var e encoder
	status := e.optional("the failure's status", failure.Status)
	return wire.Failure{
		Message:   errors.Join(err, e.err).Error(),
		Permanent: failure.Permanent,
		Status:    status,
		Events:    eventsOf(failure.Events),
		Options: options(struct {
			Reason string `json:"reason,omitzero"`
			Memo   string `json:"memo,omitzero"`
		}{failure.Reason, failure.Memo}),
	}
}

// guarded turns a panic into an error.
func guarded[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic at %s: %v", panicSite(), cause)
		}
	}()
	return call()
}

// panicSite gives the line that panicked and, if that is in a library, the line of package main
// that led there.
func panicSite() string {
	const ownFrames = 3
	var callers [64]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers[:])])
	var sites []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inMain := strings.HasPrefix(frame.Function, "main.")
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/")
		if inMain || sites == nil && !inRuntime {
			sites = append(sites, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
		more = more && !inMain
	}
	return strings.Join(sites, ", called from ")
}
