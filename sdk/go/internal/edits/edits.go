// Package edits carries what a function did to a typed object over to the JSON that it was read from.
package edits

import (
	"maps"
	"reflect"
)

type object = map[string]any

// Equal compares decoded JSON.
func Equal(a, b any) bool { return reflect.DeepEqual(a, b) }

// CarryOver gives original with the changes that lead from before to after. Those two are what a
// type kept of it.
func CarryOver(original, before, after any) any {
	if fields, old, changed, ok := all[object](original, before, after); ok {
		result, keys := maps.Clone(fields), maps.Clone(old)
		maps.Copy(keys, changed)
		for key := range keys {
			switch {
			case Equal(old[key], changed[key]):
			case changed[key] == nil:
				delete(result, key)
			default:
				result[key] = CarryOver(fields[key], old[key], changed[key])
			}
		}
		return result
	}
	if items, old, changed, ok := all[[]any](original, before, after); ok && len(items) == len(old) {
		result, found := make([]any, len(changed)), origins(old, changed)
		for at, item := range changed {
			if index, has := found[at]; has {
				result[at] = CarryOver(items[index], old[index], item)
			} else {
				result[at] = WithoutNulls(item, nil)
			}
		}
		return result
	}
	return WithoutNulls(after, nil)
}

func all[T any](a, b, c any) (x, y, z T, ok bool) {
	x, first := a.(T)
	y, second := b.(T)
	z, third := c.(T)
	return x, y, z, first && second && third
}

// origins gives, for items of after, the index that they had. Items may have moved, and one of
// another name is new.
func origins(before, after []any) map[int]int {
	found, taken := map[int]int{}, map[int]bool{}
	for _, isSame := range []func(old, item any) bool{
		Equal,
		func(old, item any) bool { return name(old) != "" && name(old) == name(item) },
		func(old, item any) bool { return name(old) == "" && sharesAField(old, item) },
		func(old, _ any) bool { return name(old) == "" && len(before) == len(after) },
	} {
		for at, item := range after {
			for index, old := range before {
				if _, has := found[at]; !has && !taken[index] && isSame(old, item) {
					found[at], taken[index] = index, true
				}
			}
		}
	}
	return found
}

func name(item any) string {
	fields, _ := item.(object)
	text, _ := fields["name"].(string)
	return text
}

func sharesAField(old, item any) bool {
	fields, _ := old.(object)
	others, _ := item.(object)
	for key, value := range fields {
		if value != nil && value != "" && Equal(value, others[key]) {
			return true
		}
	}
	return false
}

// WithoutNulls leaves out the fields that are null, as a nil is written, unless their key is kept.
func WithoutNulls(value any, kept map[string]bool) any {
	switch value := value.(type) {
	case object:
		result := object{}
		for key, field := range value {
			if field != nil || kept[key] {
				result[key] = WithoutNulls(field, kept)
			}
		}
		return result
	case []any:
		result := make([]any, len(value))
		for index, item := range value {
			result[index] = WithoutNulls(item, kept)
		}
		return result
	}
	return value
}

// AddNullKeys adds the keys that are null somewhere in a value.
func AddNullKeys(value any, keys map[string]bool) {
	switch value := value.(type) {
	case object:
		for key, field := range value {
			keys[key] = keys[key] || field == nil
			AddNullKeys(field, keys)
		}
	case []any:
		for _, item := range value {
			AddNullKeys(item, keys)
		}
	}
}
