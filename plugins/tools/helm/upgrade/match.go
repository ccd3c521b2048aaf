package upgrade

import (
	"regexp"
	"slices"
	"strings"
)

// The start of a line of a `user:password` file.
var userPrefix = regexp.MustCompile(`(^|\n)[ \t]*\w[\w.@-]*:$`)

// stretch is a part of the live text.
type stretch struct{ start, end int }

// matcher gives out the values of a live text that has changed around the spans.
type matcher struct {
	field
	spans    []span
	literals []string
	// For each span: the words before it, the places that it may have, and whether those follow such words.
	labels     []string
	places     [][]stretch
	isLabelled []bool
	// The two texts with the values blanked out.
	blankText, blankLive string

	found []string
	taken []stretch
}

// locateEach takes a value only for the span whose it is. A span with none is doubtful if a value is left over.
func (f field) locateEach(spans []span, literals []string) (found []string, doubtful []bool) {
	m := matcher{field: f, spans: spans, literals: literals, blankText: f.text, blankLive: f.live, found: make([]string, len(spans))}
	for i := range spans {
		m.survey(i)
	}
	for _, labelled := range []bool{true, false} {
		for i := range spans {
			if m.isLabelled[i] == labelled && (labelled || m.labels[i] == "") {
				m.matchByOwner(i)
			}
		}
	}
	doubtful = make([]bool, len(spans))
	for i := range spans {
		if m.found[i] != "" {
			continue
		}
		free := slices.DeleteFunc(slices.Clone(m.places[i]), func(s stretch) bool { return m.isTaken(s) || m.isAnothers(i, s) })
		if len(free) > 0 && m.mayTakeNext(i) {
			m.take(i, free[0])
		}
	}
	for i := range spans {
		doubtful[i] = m.found[i] == "" && slices.ContainsFunc(m.places[i], func(s stretch) bool {
			return !m.isTaken(s) && !m.isAnothers(i, s) && !slices.Contains(m.found, m.live[s.start:s.end])
		})
	}
	return m.found, doubtful
}

func (m *matcher) sample(i int) string { return m.text[m.spans[i].start:m.spans[i].end] }

func (m *matcher) survey(i int) {
	sample, label := m.sample(i), lastLabel.FindString(m.literals[i])
	// The last word of the line before is a label only if it ends as one.
	if before, _, isAbove := strings.Cut(label, "\n"); isAbove && !strings.ContainsAny(before, ":=") {
		label = ""
	}
	var places []stretch
	for _, start := range m.labelled(label) {
		end := start + extent(m.live[start:], sample, m.literals[i+1], i == len(m.spans)-1)
		if value := m.live[start:end]; value == sample || value != "" && !m.writes(label+value) {
			places = append(places, stretch{start, end})
		}
	}
	m.labels, m.isLabelled = append(m.labels, label), append(m.isLabelled, len(places) > 0)
	if len(places) == 0 {
		for _, place := range m.alike(sample) {
			places = append(places, stretch{place[0], place[1]})
		}
	}
	if len(places) == 0 && i == 0 && label == "" && strings.HasPrefix(m.live, m.literals[0]) {
		start := len(m.literals[0])
		if length := extent(m.live[start:], sample, m.literals[1], len(m.spans) == 1); length > 0 {
			places = []stretch{{start, start + length}}
		}
	}
	m.places = append(m.places, places)
	m.blankText = blanked(m.blankText, stretch{m.spans[i].start, m.spans[i].end})
	for _, place := range places {
		m.blankLive = blanked(m.blankLive, place)
	}
}

// writes says whether the chart itself has these whole words in the field.
func (m *matcher) writes(words string) bool {
	return slices.ContainsFunc(m.literals, func(literal string) bool {
		_, rest, isThere := strings.Cut(literal, words)
		return isThere && (rest == "" || !isWordByte(rest[0]))
	})
}

func blanked(text string, s stretch) string {
	return text[:s.start] + strings.Repeat("*", s.end-s.start) + text[s.end:]
}

// rivals gives the spans that have a span's label, itself among them.
func (m *matcher) rivals(i int) (all []int) {
	for rival, label := range m.labels {
		if label == m.labels[i] {
			all = append(all, rival)
		}
	}
	return all
}

func (m *matcher) owners(spans []int, around func(string, int) string) (all []owner) {
	for _, i := range spans {
		all = append(all, ownerIn(around(m.blankText, m.spans[i].start)))
	}
	return all
}

// matchByOwner settles a span and its rivals at once, when it is the first of them.
func (m *matcher) matchByOwner(i int) {
	rivals := m.rivals(i)
	if slices.ContainsFunc(rivals, func(rival int) bool { return rival < i && m.isLabelled[rival] == m.isLabelled[i] }) {
		return
	}
	if len(rivals) == 1 && len(m.places[i]) == 1 && m.isLabelled[i] && !m.isAnothers(i, m.places[i][0]) {
		m.take(i, m.places[i][0])
		return
	}
	for _, around := range surroundings {
		var live []owner
		for _, place := range m.places[i] {
			live = append(live, ownerIn(around(m.blankLive, place.start)))
		}
		for r, j := range pairOwners(m.owners(rivals, around), live) {
			if j < 0 {
				continue
			}
			// Each span has its own idea of where a value ends.
			rival := rivals[r]
			own := slices.IndexFunc(m.places[rival], func(s stretch) bool { return s.start == m.places[i][j].start })
			if own >= 0 && !m.isAnothers(rival, m.places[rival][own]) {
				m.take(rival, m.places[rival][own])
			}
		}
	}
}

// isAnothers is true if the span and the place each have a user's name, and not the same.
func (m *matcher) isAnothers(i int, s stretch) bool {
	if !m.isLabelled[i] && userPrefix.MatchString(m.text[:m.spans[i].start]) && userPrefix.MatchString(m.live[:s.start]) {
		return true
	}
	isOneOfMany := len(m.rivals(i)) > 1 || len(m.places[i]) > 1 || len(m.labelled(m.labels[i])) > 1
	return isOneOfMany && ownerIn(record(m.blankText, m.spans[i].start)).isNot(ownerIn(record(m.blankLive, s.start)))
}

// mayTakeNext is true where the order is all that there is to go by, or a mistake cannot move a password.
func (m *matcher) mayTakeNext(i int) bool {
	sample, rivals := m.sample(i), m.rivals(i)
	if len(sample) < shortestUnlabelled || pemBlock.MatchString(sample) {
		return true
	}
	isOnlyValue := !slices.ContainsFunc(m.spans, func(s span) bool { return m.text[s.start:s.end] != sample })
	first := m.live[m.places[i][0].start:m.places[i][0].end]
	if isOnlyValue && !slices.ContainsFunc(m.places[i], func(s stretch) bool { return m.live[s.start:s.end] != first }) {
		return true
	}
	differs := func(around func(string, int) string) bool { return !areAlike(m.owners(rivals, around)) }
	return m.labels[i] == "" && len(m.owners([]int{i}, record)[0].words) == 0 ||
		(m.labels[i] == "" || m.isLabelled[i]) && len(rivals) > 1 && !slices.ContainsFunc(surroundings, differs)
}

func (m *matcher) isTaken(s stretch) bool {
	return slices.ContainsFunc(m.taken, func(other stretch) bool { return s.start < other.end && other.start < s.end })
}

func (m *matcher) take(i int, s stretch) {
	if m.found[i] == "" && !m.isTaken(s) {
		m.found[i], m.taken = m.live[s.start:s.end], append(m.taken, s)
	}
}
