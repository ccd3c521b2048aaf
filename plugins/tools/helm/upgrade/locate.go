package upgrade

import (
	"regexp"
	"slices"
	"strings"
)

// A shorter word of the same length is too likely to be something else.
const shortestUnlabelled = 8

var (
	pemBlock = regexp.MustCompile(`-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----`)
	word     = regexp.MustCompile(`[A-Za-z0-9]+`)
	// Such as `password: "`.
	lastLabel = regexp.MustCompile(`\w[\w.-]*\W*$`)
)

// locate gives what the live text has in the place of each span, or "" where it has nothing. Such a
// span is doubtful if the live text has a value that may be its own.
func (f field) locate(spans []span) (found []string, doubtful []bool) {
	literals := literals(f.text, spans)
	doubtful = make([]bool, len(spans))
	isWhole := len(spans) == 1 && strings.TrimSpace(literals[0]+literals[1]) == ""
	var matches bool
	if isWhole {
		found = []string{strings.TrimSuffix(strings.TrimPrefix(f.live, literals[0]), literals[1])}
	} else if found, matches = f.locateInOrder(spans, literals); !matches {
		found, doubtful = f.locateEach(spans, literals)
	}
	for i, s := range spans {
		if f.isDoubtful && found[i] != "" {
			found[i], doubtful[i] = "", true
		}
		// Outside data, such as in a command, further words are further settings.
		if !isWhole && f.path[0] != "data" && len(strings.Fields(found[i])) > len(strings.Fields(f.text[s.start:s.end])) {
			found[i] = ""
		}
	}
	return found, doubtful
}

// locateInOrder is for a text in which nothing else has changed.
func (f field) locateInOrder(spans []span, literals []string) (found []string, matches bool) {
	rest := f.live
	for i, span := range spans {
		if rest, matches = strings.CutPrefix(rest, literals[i]); !matches {
			return nil, false
		}
		length := extent(rest, f.text[span.start:span.end], literals[i+1], i == len(spans)-1)
		found, rest = append(found, rest[:length]), rest[length:]
	}
	return found, rest == literals[len(spans)]
}

// labelled gives the places in the live text that follow a label.
func (f field) labelled(label string) (starts []int) {
	if label == "" {
		return nil
	}
	for at := range len(f.live) {
		startsWord := at == 0 || !isWordByte(f.live[at-1]) && f.live[at-1] != '_'
		if startsWord && strings.HasPrefix(f.live[at:], label) {
			starts = append(starts, at+len(label))
		}
	}
	return starts
}

// alike gives the stretches of the live text that look like the sample, and that the chart does not write.
func (f field) alike(sample string) [][]int {
	isBlock := pemBlock.MatchString(sample)
	pattern := word
	if isBlock {
		pattern = pemBlock
	}
	return slices.DeleteFunc(pattern.FindAllStringIndex(f.live, -1), func(place []int) bool {
		text := f.live[place[0]:place[1]]
		hasTheForm := isBlock || len(text) == len(sample) && len(text) >= shortestUnlabelled
		return !hasTheForm || text != sample && strings.Contains(f.text, text)
	})
}

// extent gives the length of the value that a text starts with, or 0. It is like the sample, unless
// a person or an older chart chose it, and the literal `next` follows, unless that has changed.
func extent(text, sample, next string, isLast bool) int {
	if pemBlock.MatchString(sample) {
		if place := pemBlock.FindStringIndex(text); place != nil && place[0] == 0 {
			return place[1]
		}
		return 0
	}
	line, _, _ := strings.Cut(text, "\n")
	nextOnLine, _, _ := strings.Cut(next, "\n")
	length := len(sample)
	fits := length <= len(line)
	isAlike := fits && (isWord(line[:length]) || !isWord(sample) && !strings.Contains(line[:length], " "))
	switch {
	case fits && next != "" && strings.HasPrefix(text[length:], next):
		return length
	case !isWord(sample) && next != "" && (isLast || next != nextOnLine) && strings.HasSuffix(line, nextOnLine):
		return len(line) - len(nextOnLine)
	case !isWord(sample) && len(nextOnLine) > 1 && strings.Index(line, nextOnLine) > 0:
		return strings.Index(line, nextOnLine)
	case isAlike && (length == len(line) || !isWordByte(line[length])):
		return length
	case next == "" && isLast, strings.HasPrefix(next, "\n"):
		return len(line)
	}
	if next != "" {
		if end := strings.Index(line, nextOnLine); end > 0 {
			return end
		}
		if end := strings.IndexByte(line, next[0]); end > 0 && !isWordByte(next[0]) {
			return end
		}
	}
	if isAlike {
		return length
	}
	return 0
}

func isWord(text string) bool { return strings.TrimLeftFunc(text, isWordRune) == "" }
