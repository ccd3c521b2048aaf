package upgrade

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// field is a value that differs between two renders. A Secret's data is decoded.
type field struct {
	object Reference
	path   []string
	// As in the first render, as in the other, and as on the cluster, where "" is none.
	text, other, live string
	// Whether the live text may as well be that of another item of a list.
	isDoubtful bool
	// Changes the first render.
	set func(text string)
}

// differingFields leaves out the objects whose very names differ.
func differingFields(objects, others []Object, live func(Reference) Object) (fields []field) {
	for i := range min(len(objects), len(others)) {
		reference := objects[i].reference()
		if reference != others[i].reference() {
			continue
		}
		walk := func(live Object) []field {
			root := field{object: reference}
			return root.within(map[string]any(objects[i]), map[string]any(others[i]), map[string]any(live), nil)
		}
		// Only an object that has such fields is asked for.
		if len(walk(nil)) > 0 {
			fields = append(fields, walk(live(reference))...)
		}
	}
	return fields
}

func (f field) within(value, other, live any, set func(any)) (fields []field) {
	below := func(key string) field {
		return field{object: f.object, path: append(slices.Clip(f.path), key), isDoubtful: f.isDoubtful}
	}
	switch value := value.(type) {
	case map[string]any:
		other, _ := other.(map[string]any)
		live, _ := live.(map[string]any)
		for _, key := range sortedKeys(value) {
			fields = append(fields, below(key).within(value[key], other[key], live[key], func(to any) { value[key] = to })...)
		}
	case []any:
		other, _ := other.([]any)
		live, _ := live.([]any)
		both := min(len(value), len(other))
		for i := range both {
			if reflect.DeepEqual(value[i], other[i]) {
				continue
			}
			item, isDoubtful := counterpart(value[:both], other[:both], i, live)
			inner := below(strconv.Itoa(i))
			inner.isDoubtful = inner.isDoubtful || isDoubtful
			fields = append(fields, inner.within(value[i], other[i], item, func(to any) { value[i] = to })...)
		}
	default:
		f.text, f.other, f.live = scalar(value), scalar(other), scalar(live)
		if f.text == f.other || other == nil {
			return nil
		}
		f.set = func(text string) {
			var number json.Number
			if _, wasText := value.(string); !wasText && json.Unmarshal([]byte(text), &number) == nil {
				set(number)
			} else {
				set(text)
			}
		}
		if f.object.isSecret() && f.path[0] == "data" {
			f, _ = f.decoded()
		}
		fields = []field{f}
	}
	return fields
}

// decoded gives the field that is inside the base64, or else the field itself.
func (f field) decoded() (inner field, isBase64 bool) {
	text, err := base64.StdEncoding.DecodeString(f.text)
	other, otherErr := base64.StdEncoding.DecodeString(f.other)
	if err != nil || otherErr != nil {
		return f, false
	}
	live, err := base64.StdEncoding.DecodeString(f.live)
	if err != nil {
		live = nil
	}
	set := func(text string) { f.set(base64.StdEncoding.EncodeToString([]byte(text))) }
	return field{f.object, f.path, string(text), string(other), string(live), f.isDoubtful, set}, true
}

func scalar(value any) string {
	switch value.(type) {
	case nil, map[string]any, []any:
		return ""
	}
	return fmt.Sprint(value)
}
