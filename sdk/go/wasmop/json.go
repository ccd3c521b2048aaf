package wasmop

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"wasmop.dev/sdk/internal/wire"
)

// Map is a JSON object, such as a manifest.
type Map = map[string]any

// JSON is JSON text. It is marshalled as it stands.
type JSON []byte

// Decode is json.Unmarshal, except that a number in an `any` is a json.Number, so that 64-bit
// integers stay exact. Empty text leaves the target as it is.
func (j JSON) Decode(into any) error {
	if len(j) == 0 {
		return nil
	}
	// A Decoder takes up to four times the text's size for its buffers.
	if t := reflect.TypeOf(into); t == nil || !holdsAny(t, map[reflect.Type]bool{}) {
		return json.Unmarshal(j, into)
	}
	return j.decoder().Decode(into)
}

func holdsAny(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsAny(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsAny(field.Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

// MarshalJSON implements json.Marshaler.
func (j JSON) MarshalJSON() ([]byte, error) { return json.RawMessage(j).MarshalJSON() }

// UnmarshalJSON implements json.Unmarshaler.
func (j *JSON) UnmarshalJSON(text []byte) error { return (*json.RawMessage)(j).UnmarshalJSON(text) }

func (j JSON) decoder() *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(j))
	decoder.UseNumber()
	return decoder
}

// misfit words a decoding error by the path of the field, for someone who does not know the Go types.
func misfit(root string, err error) string {
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		path := strings.Trim(root+"."+wrong.Field, ".")
		return fmt.Sprintf("%s: expected %s, found %s", path, wrong.Type.Kind(), wrong.Value)
	}
	return cmp.Or(root, "the object") + ": " + strings.TrimPrefix(err.Error(), "json: ")
}

// encoder marshals several values and keeps the first error.
type encoder struct{ err error }

func (e *encoder) encode(what string, value any) wire.JSON {
	text, err := json.Marshal(value)
	if err != nil && e.err == nil {
		e.err = Permanentf("%s: %v", what, err)
	}
	return text
}

// optional gives none for nil, also in a pointer or a map.
func (e *encoder) optional(what string, value any) *wire.JSON {
	if text := e.encode(what, value); text != nil && string(text) != "null" {
		return &text
	}
	return nil
}

// options marshals one of the SDK's own records, which cannot fail.
func options(record any) wire.JSON { return new(encoder).encode("", record) }
