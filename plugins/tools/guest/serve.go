package guest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

var run func(arguments []byte) ([]byte, error)

// Serve makes transform the component's `run`. Call it from init: a reactor never runs main.
func Serve[Arguments any](transform func(*Arguments) ([]byte, error)) {
	// The host drops what a tool prints, but a large build's warnings could still exceed its log limit.
	os.Stderr = nil
	log.SetOutput(io.Discard)

	run = func(text []byte) (output []byte, err error) {
		// The libraries panic on some bad input. That should cost neither the message nor the instance.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
		}()
		var arguments Arguments
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&arguments); err != nil {
			return nil, fmt.Errorf("arguments: %s", strings.TrimPrefix(err.Error(), "json: "))
		}
		return transform(&arguments)
	}
}

// Output is the `output` argument. Its zero value is JSON.
type Output struct{ YAML bool }

func (o *Output) UnmarshalText(text []byte) error {
	o.YAML = string(text) == "yaml"
	if !o.YAML && string(text) != "json" {
		return fmt.Errorf("output is %q; use json or yaml", text)
	}
	return nil
}

// Array joins JSON texts into an array without parsing them again.
func Array(items [][]byte) []byte {
	return fmt.Appendf(nil, "[%s]", bytes.Join(items, []byte(",")))
}

// Variables is the `variables` argument.
type Variables map[string]string

// Expand replaces $NAME and ${NAME} by their values, and $$ by $.
func (v Variables) Expand(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "$" {
			return name
		}
		return v[name]
	})
}
