// Package schema derives a structural OpenAPI schema from a Go type, as encoding/json sees it.
package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Schema is a JSON object.
type Schema = map[string]any

const anything = "x-kubernetes-preserve-unknown-fields"

// declared is how the types of k8s.io/apimachinery, such as Time and Duration, name their schema.
type declared interface {
	OpenAPISchemaType() []string
	OpenAPISchemaFormat() string
}

// Of gives a type's schema. Errors name fields by their path from root.
func Of(t reflect.Type, root string) (Schema, error) { return walk(t, root, nil) }

func walk(t reflect.Type, path string, within []reflect.Type) (Schema, error) {
	// A CRD has no references, so a type that holds itself is left open from there on.
	if slices.Contains(within, t) {
		return Schema{anything: true}, nil
	}
	within = append(within, t)
	if t.Kind() == reflect.Pointer {
		return walk(t.Elem(), path, within)
	}
	if own := selfEncoded(t); own != nil {
		return own, nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return Schema{"type": "boolean"}, nil
	case reflect.String:
		return Schema{"type": "string"}, nil
	case reflect.Float32, reflect.Float64:
		return Schema{"type": "number"}, nil
	case reflect.Int, reflect.Int64:
		return Schema{"type": "integer", "format": "int64"}, nil
	case reflect.Int32:
		return Schema{"type": "integer", "format": "int32"}, nil
	case reflect.Int8, reflect.Int16:
		half := 1 << (t.Bits() - 1)
		return Schema{"type": "integer", "format": "int32", "minimum": -half, "maximum": half - 1}, nil
	case reflect.Uint, reflect.Uint64:
		return Schema{"type": "integer", "format": "int64", "minimum": 0}, nil
	case reflect.Uint8, reflect.Uint16, reflect.Uint32:
		return Schema{"type": "integer", "format": "int64", "minimum": 0, "maximum": int64(1)<<t.Bits() - 1}, nil
	case reflect.Interface:
		return Schema{anything: true}, nil
	case reflect.Slice, reflect.Array:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && selfEncoded(t.Elem()) == nil {
			return Schema{"type": "string", "format": "byte"}, nil
		}
		items, err := walk(t.Elem(), path+"[]", within)
		return Schema{"type": "array", "items": items}, err
	case reflect.Map:
		if t.Elem().Kind() == reflect.Interface {
			return Schema{"type": "object", anything: true}, nil
		}
		values, err := walk(t.Elem(), path+"[]", within)
		return Schema{"type": "object", "additionalProperties": values}, err
	case reflect.Struct:
		return object(t, path, within)
	}
	return nil, fmt.Errorf(`%s: a %s has no JSON form; change its type or tag it json:"-"`, path, t)
}

// selfEncoded gives the schema of a type that has its own JSON form, or nil.
func selfEncoded(t reflect.Type) Schema {
	switch value := reflect.New(t).Interface().(type) {
	case *time.Time:
		return Schema{"type": "string", "format": "date-time"}
	case *json.Number:
		return Schema{"type": "number"}
	case interface{ OpenAPIV3OneOfTypes() []string }:
		return Schema{"x-kubernetes-int-or-string": true}
	case declared:
		own := Schema{"type": value.OpenAPISchemaType()[0]}
		if format := value.OpenAPISchemaFormat(); format != "" {
			own["format"] = format
		}
		return own
	case json.Marshaler, json.Unmarshaler:
		return Schema{anything: true}
	case encoding.TextMarshaler, encoding.TextUnmarshaler:
		return Schema{"type": "string"}
	}
	return nil
}

type member struct {
	schema   Schema
	required bool
	// How many embedded structs it is in. The shallowest of a name wins.
	depth int
}

func object(t reflect.Type, path string, within []reflect.Type) (Schema, error) {
	members := map[string]member{}
	if err := collect(members, t, path, within, 0, false); err != nil {
		return nil, err
	}
	properties, required := Schema{}, []string(nil)
	for name, member := range members {
		properties[name] = member.schema
		if member.required {
			required = append(required, name)
		}
	}
	whole := Schema{"type": "object", "properties": properties}
	if required != nil {
		slices.Sort(required)
		whole["required"] = required
	}
	return whole, nil
}

func collect(members map[string]member, t reflect.Type, path string, within []reflect.Type, depth int, optional bool) error {
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		inner, isPointer := field.Type, field.Type.Kind() == reflect.Pointer
		if isPointer {
			inner = inner.Elem()
		}
		embedded := field.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case tag == "-", !field.IsExported() && !embedded:
			continue
		case embedded && name == "":
			if slices.Contains(within, inner) {
				continue
			}
			if err := collect(members, inner, path, append(within, inner), depth+1, optional || isPointer); err != nil {
				return err
			}
			continue
		case name == "":
			name = field.Name
		}
		if other, taken := members[name]; taken && other.depth <= depth {
			continue
		}
		schema, err := walk(field.Type, path+"."+name, within)
		if err != nil {
			return err
		}
		if slices.Contains(options, "string") && slices.Contains([]any{"integer", "number", "boolean"}, schema["type"]) {
			schema = Schema{"type": "string"}
		}
		if err := annotate(schema, field.Tag); err != nil {
			return fmt.Errorf("%s.%s: %w", path, name, err)
		}
		omissible := slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
		members[name] = member{schema, !optional && !isPointer && !omissible && schema["default"] == nil, depth}
	}
	return nil
}
