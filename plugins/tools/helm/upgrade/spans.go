package upgrade

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// part is a draw's text, or its key.
type part struct {
	draw  int
	isKey bool
}

// needle is a part as two renders have it, without a PEM block's last newline.
type needle struct {
	part        part
	text, other string
}

// span is a generated stretch of a field's text.
type span struct {
	start, end int
	// The same stretch in the other render.
	other string
	// Nil if it is only made of draws, as a hash is.
	needle *needle
}

// needles has the longest first, since a short one may occur in another by chance.
func needles(draws, others []draw) (all []needle) {
	for i := range min(len(draws), len(others)) {
		one, other := draws[i].value, others[i].value
		for _, n := range []needle{{part{i, false}, one.text, other.text}, {part{i, true}, one.key, other.key}} {
			n.text, n.other = strings.TrimSuffix(n.text, "\n"), strings.TrimSuffix(n.other, "\n")
			if n.text != n.other && n.text != "" && n.other != "" && draws[i].function != "now" {
				all = append(all, n)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b needle) int { return len(b.text) - len(a.text) })
	return all
}

// spans finds what is generated in a field, or in the field that its base64 holds.
func (f field) spans(needles []needle) (field, []span) {
	found := spansOf(f.text, f.other, needles)
	if slices.ContainsFunc(found, span.isDrawn) {
		return f, found
	}
	if inner, isBase64 := f.decoded(); isBase64 {
		// With no draw in sight, the inside counts only if the chart writes words there.
		inner, found := inner.spans(needles)
		if slices.ContainsFunc(found, span.isDrawn) || isText(inner.text) && isText(inner.other) && hasWords(inner.text, found) {
			return inner, found
		}
	}
	// Punctuation alone is no sign of a template: two hashes may share it by chance.
	if !utf8.ValidString(f.text) || !hasWords(f.text, found) && !isList(f.text, found) {
		return f, []span{{end: len(f.text), other: f.other}}
	}
	return f, found
}

func hasWords(text string, spans []span) bool {
	return strings.ContainsFunc(strings.Join(literals(text, spans), ""), isWordRune)
}

// isList is true of long values that are kept apart by what no hash or encoding has.
func isList(text string, spans []span) bool {
	isShort := func(s span) bool { return s.end-s.start < shortestUnlabelled }
	return len(spans) > 1 && !slices.ContainsFunc(spans, isShort) && strings.Trim(strings.Join(literals(text, spans), ""), ", \n") == ""
}

func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !unicode.IsSpace(r) })
}

func (s span) isDrawn() bool { return s.needle != nil }

// spansOf reads two texts side by side.
func spansOf(text, other string, needles []needle) (spans []span) {
	literalStart := 0
	for i, j := 0, 0; i < len(text) && j < len(other); {
		if found, length, otherLength := needleAt(text[i:], other[j:], needles); found != nil {
			spans = append(spans, span{i, i + length, other[j : j+otherLength], found})
			i, j, literalStart = i+length, j+otherLength, i+length
		} else if text[i] == other[j] {
			i, j = i+1, j+1
		} else {
			for i > literalStart && isWordByte(text[i-1]) {
				i, j = i-1, j-1
			}
			length, otherLength := derivedLengths(text[i:], other[j:])
			spans = append(spans, span{start: i, end: i + length, other: other[j : j+otherLength]})
			i, j, literalStart = i+length, j+otherLength, i+length
		}
	}
	return spans
}

func needleAt(text, other string, needles []needle) (found *needle, length, otherLength int) {
	for i, n := range needles {
		if text[0] != n.text[0] || other[0] != n.other[0] {
			continue
		}
		one, another := indentedAs(n.text, text), indentedAs(n.other, other)
		if strings.HasPrefix(text, one) && strings.HasPrefix(other, another) {
			return &needles[i], len(one), len(another)
		}
	}
	return nil, 0, 0
}

// indentedAs gives the lines of a PEM block the indentation of a text's second line.
func indentedAs(block, text string) string {
	if !strings.Contains(block, "\n") {
		return block
	}
	_, rest, _ := strings.Cut(text, "\n")
	return strings.ReplaceAll(block, "\n", "\n"+rest[:len(rest)-len(strings.TrimLeft(rest, " \t"))])
}

// derivedLengths measures the words that differ at the start of two texts. One is above zero.
func derivedLengths(text, other string) (length, otherLength int) {
	line, _, _ := strings.Cut(text, "\n")
	otherLine, _, _ := strings.Cut(other, "\n")
	if len(line) == len(otherLine) {
		// Both may have an escape in the same place.
		goesOn := func(letter byte) bool { return isWordByte(letter) || letter == '\\' || letter == '%' }
		for length < len(line) && (goesOn(line[length]) || line[length] != otherLine[length]) {
			length++
		}
		return length, length
	}
	shared := len(strings.TrimLeftFunc(line[len(line)-commonSuffix(line, otherLine):], isWordRune))
	return len(line) - shared, len(otherLine) - shared
}

// literals gives the texts before, between and after the spans.
func literals(text string, spans []span) (all []string) {
	end := 0
	for _, span := range spans {
		all, end = append(all, text[end:span.start]), span.end
	}
	return append(all, text[end:])
}

func isWordRune(letter rune) bool { return letter < utf8.RuneSelf && isWordByte(byte(letter)) }

func isWordByte(letter byte) bool {
	return 'a' <= letter && letter <= 'z' || 'A' <= letter && letter <= 'Z' || '0' <= letter && letter <= '9'
}

func commonPrefix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func commonSuffix(a, b string) (length int) {
	for length < min(len(a), len(b)) && a[len(a)-1-length] == b[len(b)-1-length] {
		length++
	}
	return length
}
