package upgrade

import (
	"slices"
	"strings"
)

// counterpart finds an item in the live list, where others may have come or gone around it. With
// isDoubtful it is only an item that nothing else accounts for.
func counterpart(items, others []any, index int, live []any) (item any, isDoubtful bool) {
	name := func(item any) string {
		fields, _ := item.(map[string]any)
		return scalar(fields["name"])
	}
	label := func(i int) string {
		text, other := scalar(items[i]), scalar(others[i])
		if text == other {
			return text
		}
		return strings.TrimRightFunc(text[:commonPrefix(text, other)], isWordRune)
	}
	at := func(i int) any {
		if i < 0 || i >= len(live) {
			return nil
		}
		return live[i]
	}
	if own := name(items[index]); own != "" && own == name(others[index]) {
		return at(slices.IndexFunc(live, func(item any) bool { return name(item) == own })), false
	}
	own := label(index)
	if own == "" && index > 0 && strings.HasPrefix(scalar(items[index-1]), "-") {
		// The value of a command's flag, which may be given more than once.
		isFlag := func(item any) bool { return scalar(item) == items[index-1] }
		earlier := len(slices.DeleteFunc(slices.Clone(items[:index-1]), func(item any) bool { return !isFlag(item) }))
		for i, item := range live {
			if isFlag(item) {
				if earlier--; earlier < 0 {
					return at(i + 1), false
				}
			}
		}
		return nil, false
	}

	var rivals []owner
	position := 0
	for i := range items {
		if i == index {
			position = len(rivals)
		}
		if own == "" || strings.HasPrefix(label(i), own) {
			rivals = append(rivals, ownerIn(fixedText(items[i], others[i])))
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(live), func(item any) bool { return !strings.HasPrefix(scalar(item), own) })
	if len(candidates) == 0 && len(live) == len(items) {
		// It is reworded, unless another item has moved there.
		for i := range items {
			if label(i) != "" && strings.HasPrefix(scalar(live[index]), label(i)) {
				return nil, false
			}
		}
		return live[index], false
	}
	return chooseItem(rivals, position, candidates)
}

func chooseItem(rivals []owner, position int, candidates []any) (item any, isDoubtful bool) {
	if len(rivals) == 1 && len(candidates) == 1 {
		return candidates[0], false
	}
	var live []owner
	for _, candidate := range candidates {
		live = append(live, ownerIn(fixedText(candidate, candidate)))
	}
	own, pairs := rivals[position], pairOwners(rivals, live)
	if pairs[position] >= 0 {
		return candidates[pairs[position]], false
	}
	var unchanged []any
	for j, candidate := range candidates {
		if !slices.Contains(pairs, j) && !own.isNot(live[j]) {
			if len(own.words) == 0 && j == position {
				return candidate, false
			}
			if hasAll(live[j], own) && !slices.ContainsFunc(rivals, func(o owner) bool { return len(o.words) > len(own.words) && hasAll(live[j], o) }) {
				unchanged = append(unchanged, candidate)
			}
		}
	}
	// Those that nothing tells apart keep their order.
	twins := slices.DeleteFunc(slices.Clone(rivals[:position]), func(o owner) bool { return !slices.Equal(o.words, own.words) })
	if len(twins) < len(unchanged) {
		return unchanged[len(twins)], false
	}
	for j, candidate := range candidates {
		isAnothers := slices.ContainsFunc(rivals, func(o owner) bool { return hasAll(live[j], o) })
		if !slices.Contains(pairs, j) && !own.isNot(live[j]) && !isAnothers {
			return candidate, true
		}
	}
	return nil, false
}

func hasAll(live, o owner) bool {
	return !slices.ContainsFunc(o.words, func(word string) bool { return !slices.Contains(live.words, word) })
}

// fixedText gives what two renders of an item have in common.
func fixedText(value, other any) (text string) {
	switch value := value.(type) {
	case map[string]any:
		other, _ := other.(map[string]any)
		for _, key := range sortedKeys(value) {
			text += key + ": " + fixedText(value[key], other[key]) + "\n"
		}
	case []any:
		other, _ := other.([]any)
		for i := range min(len(value), len(other)) {
			text += fixedText(value[i], other[i]) + "\n"
		}
	default:
		text = strings.Join(literals(scalar(value), spansOf(scalar(value), scalar(other), nil)), " ")
	}
	return text
}
