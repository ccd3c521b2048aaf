package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	ownerWord = regexp.MustCompile(`\w[\w.-]*`)
	// Such as `"user": "bob"`.
	userSetting = regexp.MustCompile(`(?i)(?:^|[^\w.-])(?:user|username|login|name)"?[ \t]*[:=][ \t]*["']?(\w[\w.@-]*)`)
)

// owner is what the surroundings of a value tell of whose it is.
type owner struct {
	// Empty unless a setting names one.
	user  string
	words []string
}

func ownerIn(text string) owner {
	o := owner{words: ownerWord.FindAllString(text, -1)}
	if settings := userSetting.FindAllStringSubmatch(text, 2); len(settings) == 1 {
		o.user = settings[0][1]
	}
	return o
}

func (o owner) isNot(other owner) bool {
	return o.user != "" && other.user != "" && o.user != other.user
}

func areAlike(owners []owner) bool {
	return !slices.ContainsFunc(owners, func(o owner) bool { return !slices.Equal(o.words, owners[0].words) })
}

// pairOwners gives for each owner the index of the same one among the live, or -1. Only a word that
// one alone has on either side counts.
func pairOwners(owners, live []owner) []int {
	holders := func(all []owner) map[string]int {
		holder := map[string]int{}
		for i, o := range all {
			for _, word := range append([]string{"user " + o.user}, o.words...) {
				if earlier, isHeld := holder[word]; isHeld && earlier != i || word == "user " {
					holder[word] = -1
				} else {
					holder[word] = i
				}
			}
		}
		return holder
	}
	scores, liveHolders := map[[2]int]int{}, holders(live)
	for word, i := range holders(owners) {
		if j, isLive := liveHolders[word]; isLive && i >= 0 && j >= 0 && !owners[i].isNot(live[j]) {
			scores[[2]int{i, j}]++
		}
	}
	pairs := slices.Repeat([]int{-1}, len(owners))
	for pair, score := range scores {
		isBest := true
		for rival, rivalScore := range scores {
			isBest = isBest && (rival == pair || rival[0] != pair[0] && rival[1] != pair[1] || rivalScore < score)
		}
		if isBest {
			pairs[pair[0]] = pair[1]
		}
	}
	return pairs
}

// surroundings go from the nearest to the widest. Each gives the text around a place.
var surroundings = []func(text string, at int) string{
	func(text string, at int) string { return between(text, at, " \t\n,;") },
	func(text string, at int) string { return between(text, at, "\n") },
	record,
	headings,
}

func between(text string, at int, separators string) string {
	end := strings.IndexAny(text[at:]+"\n", separators)
	return text[strings.LastIndexAny(text[:at], separators)+1 : at+end]
}

// record gives the braces, the item of a list or the section that a place is in, or else its line.
func record(text string, at int) string {
	if start := strings.LastIndexAny(text[:at], "{}"); start >= 0 && text[start] == '{' {
		return text[start : at+strings.IndexAny(text[at:]+"}", "{}")]
	}
	lines, own := strings.Split(text, "\n"), strings.Count(text[:at], "\n")
	starts := func(line string) bool {
		return strings.HasPrefix(line, "[") || strings.HasPrefix(strings.TrimSpace(line), "- ") && depth(line) <= depth(lines[own])
	}
	first, last := own, own
	for first >= 0 && !starts(lines[first]) {
		first--
	}
	if first < 0 {
		return lines[own]
	}
	for last+1 < len(lines) && !starts(lines[last+1]) && depth(lines[last+1]) >= depth(lines[first]) {
		last++
	}
	return strings.Join(lines[first:last+1], "\n")
}

// headings gives the lines that a place is indented under.
func headings(text string, at int) (all string) {
	lines := strings.Split(text[:at], "\n")
	below := depth(lines[len(lines)-1])
	for _, line := range slices.Backward(lines) {
		if depth(line) < below && strings.TrimSpace(line) != "" {
			all, below = all+line+"\n", depth(line)
		}
	}
	return all
}

func depth(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func (f field) ambiguity() error {
	return fmt.Errorf("%s %s: cannot tell whether the generated values in %s belong to what the chart now writes there; "+
		"edit that field of the live object: put each value that is to stay where the chart now has it, and remove the others",
		f.object.Kind, f.object.Name, strings.Join(f.path, "."))
}
