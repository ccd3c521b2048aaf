package wasmoptest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"wasmop.dev/sdk/wasmop"
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// differences points at what is wanted and is not live, apart from the kept pointers. What the
// server has added, to an object or to a list, is no difference.
func differences(wanted, live any, pointer string, kept []string) (changed []string) {
	if wanted == nil || slices.Contains(kept, pointer) {
		return nil
	}
	switch wanted := wanted.(type) {
	case wasmop.Map:
		fields, isObject := live.(wasmop.Map)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			changed = append(changed, differences(wanted[key], fields[key], pointer+"/"+pointerEscapes.Replace(key), kept)...)
		}
		if isObject || changed == nil && live == nil {
			return changed
		}
	case []any:
		items, _ := live.([]any)
		inItem := func(index int, item any) []string {
			return differences(wanted[index], item, pointer+"/"+strconv.Itoa(index), kept)
		}
		found := 0
		for _, item := range items {
			if found < len(wanted) && inItem(found, item) == nil {
				found++
			}
		}
		if found == len(wanted) {
			return nil
		}
		if len(items) == len(wanted) {
			for index, item := range items {
				changed = append(changed, inItem(index, item)...)
			}
			return changed
		}
	default:
		// The server leaves zero values out.
		if wanted == live || live == nil && slices.Contains([]any{false, "", json.Number("0")}, wanted) {
			return nil
		}
	}
	return []string{pointer}
}
