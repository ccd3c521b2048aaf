package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/google/go-jsonnet"

	"wasmop.dev/tools/guest"
)

const mostPlaces = 4

var rewordings = []guest.Rewording{
	// The parser quotes the token that it did not expect, which may be a password.
	guest.Reword(`(?s)\((?:VERBATIM_)?STRING_\w+, ".*"\)`, "a string"),
	guest.Reword(`(?s)^\(CRASH\) ([^\n]*).*`, "$1"),
	guest.Reword(`^max stack frames exceeded\.`, "calls are nested over 500 deep; look for a recursion with no end"),
}

// inOneLine gives the cause and the innermost places in the user's files, in place of a stack trace.
func inOneLine(err error) error {
	failure, isRuntime := errors.AsType[jsonnet.RuntimeError](err)
	if !isRuntime {
		return errors.New(guest.Reworded(err.Error(), rewordings))
	}
	var places []string
	for _, frame := range slices.Backward(failure.StackTrace) {
		place := frame.Loc.String()
		if frame.Loc.IsSet() && !strings.HasPrefix(place, "<std>") && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	message := guest.Reworded(failure.Msg, rewordings)
	if len(places) > 0 {
		message += " (at " + strings.Join(places[:min(len(places), mostPlaces)], ", from ") + ")"
	}
	return errors.New(message)
}
