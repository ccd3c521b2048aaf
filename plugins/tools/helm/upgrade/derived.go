package upgrade

import (
	"cmp"
	"regexp"
	"slices"
)

// The end of a printed `now`, which a time that was read from text does not have.
var monotonicClock = regexp.MustCompile(` m=[+-][\d.]+`)

// keepDerived puts back the live values that are made of draws which no object shows, such as
// `randAlphaNum 32 | sha256sum`.
func keepDerived(fields, checksums []field) {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return slices.ContainsFunc(checksums, f.isAt) })
	// For a field that is new, and has a value that an older one has.
	elsewhere := map[[2]string]string{}
	for _, f := range fields {
		f, spans := f.spans(nil)
		for i, live := range f.locate(spans) {
			if identity := [2]string{f.text[spans[i].start:spans[i].end], spans[i].other}; elsewhere[identity] == "" {
				elsewhere[identity] = live
			}
		}
	}
	for _, f := range fields {
		f, spans := f.spans(nil)
		live := f.live
		f.live = monotonicClock.ReplaceAllString(live, "")
		literals := literals(f.text, spans)
		text := literals[0]
		for i, live := range f.locate(spans) {
			drawn := f.text[spans[i].start:spans[i].end]
			text += cmp.Or(live, elsewhere[[2]string{drawn, spans[i].other}], drawn) + literals[i+1]
		}
		if text == f.live {
			text = live
		}
		f.set(text)
	}
}

func (f field) isAt(other field) bool {
	return f.object == other.object && slices.Equal(f.path, other.path)
}
