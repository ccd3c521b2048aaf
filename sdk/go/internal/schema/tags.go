package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// annotate adds what a field's tags say.
func annotate(schema Schema, tags reflect.StructTag) error {
	for _, key := range []string{"description", "format", "pattern"} {
		if text, has := tags.Lookup(key); has {
			schema[key] = text
		}
	}
	for _, key := range []string{"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"} {
		if text, has := tags.Lookup(key); has {
			var number json.Number
			if json.Unmarshal([]byte(text), &number) != nil {
				return fmt.Errorf("the tag %s:%q must be a number", key, text)
			}
			schema[key] = number
		}
	}
	if rule, has := tags.Lookup("rule"); has {
		schema["x-kubernetes-validations"] = []any{Schema{"rule": rule}}
	}
	if text, has := tags.Lookup("default"); has {
		value, err := literal(schema, "default", text)
		if err != nil {
			return err
		}
		schema["default"] = value
	}
	if list, has := tags.Lookup("enum"); has {
		if items, isList := schema["items"].(Schema); isList {
			schema = items
		}
		var values []any
		for text := range strings.SplitSeq(list, ",") {
			value, err := literal(schema, "enum", strings.TrimSpace(text))
			if err != nil {
				return err
			}
			values = append(values, value)
		}
		schema["enum"] = values
	}
	return nil
}

// literal reads a value in a tag: a string as it stands, and anything else as JSON.
func literal(schema Schema, key, text string) (any, error) {
	if schema["type"] == "string" {
		return text, nil
	}
	if !json.Valid([]byte(text)) {
		return nil, fmt.Errorf("the tag %s:%q must be JSON, as the field is not a string", key, text)
	}
	return json.RawMessage(text), nil
}
