package upgrade

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// A shorter word of the same length is too likely to be something else.
	shortestUnlabelled = 8
	labelScore         = 1 << 20
	lengthScore        = 1 << 10
)

var (
	pemBlock = regexp.MustCompile(`-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----`)
	word     = regexp.MustCompile(`[A-Za-z0-9]+`)
	// Such as `password: "`.
	lastLabel = regexp.MustCompile(`\w[\w.-]*\W*$`)
)

// locate gives what the live text has in the place of each span, or "" where it has nothing.
func (f field) locate(spans []span) []string {
	literals := literals(f.text, spans)
	if len(spans) == 1 && strings.TrimSpace(literals[0]+literals[1]) == "" {
		return []string{strings.TrimSuffix(strings.TrimPrefix(f.live, literals[0]), literals[1])}
	}
	if found, matches := f.locateInOrder(spans, literals); matches {
		return found
	}
	return f.locateEach(spans, literals)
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

// candidate is a stretch of the live text that may be a span's.
type candidate struct{ span, start, end, score int }

// locateEach is for a text that has changed around the spans. The best matches choose first.
func (f field) locateEach(spans []span, literals []string) []string {
	var candidates []candidate
	for i, span := range spans {
		sample := f.text[span.start:span.end]
		add := func(start, end, score int) {
			if end-start == len(sample) {
				score += lengthScore
			}
			score += commonSuffix(literals[i], f.live[:start]) + commonPrefix(literals[i+1], f.live[end:])
			candidates = append(candidates, candidate{i, start, end, score})
		}
		for _, start := range f.labelled(literals[i], i == 0) {
			if length := extent(f.live[start:], sample, literals[i+1], i == len(spans)-1); length > 0 {
				add(start, start+length, labelScore)
			}
		}
		for _, place := range f.alike(sample) {
			add(place[0], place[1], 0)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return b.score - a.score })
	found := make([]string, len(spans))
	var taken []candidate
	for _, c := range candidates {
		conflicts := func(other candidate) bool { return other.span == c.span || c.start < other.end && other.start < c.end }
		if !slices.ContainsFunc(taken, conflicts) {
			found[c.span], taken = f.live[c.start:c.end], append(taken, c)
		}
	}
	return found
}

// labelled gives the places in the live text that follow the last word of a literal.
func (f field) labelled(literal string, isFirst bool) (starts []int) {
	label := lastLabel.FindString(literal)
	if label == "" {
		if isFirst && strings.HasPrefix(f.live, literal) {
			return []int{len(literal)}
		}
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
