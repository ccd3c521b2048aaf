package upgrade

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The end of a printed `now`, which a time that was read from text does not have.
var monotonicClock = regexp.MustCompile(` m=[+-][\d.]+`)

// derivation is a field whose spans are made of draws, with what the cluster has for each.
type derivation struct {
	field
	spans    []span
	found    []string
	doubtful []bool
	// Empty if their recipes are not known.
	runs    []run
	recipes []string
}

// identity is the same for the copies of a value.
func (d derivation) identity(i int) [2]string {
	return [2]string{d.text[d.spans[i].start:d.spans[i].end], d.spans[i].other}
}

func (u *upgrade) derive(outer field, constants []field) derivation {
	f, spans := outer.spans(nil)
	d, timeless := derivation{field: f, spans: spans}, f
	timeless.live = monotonicClock.ReplaceAllString(f.live, "")
	d.found, d.doubtful = timeless.locate(spans)
	if index := slices.IndexFunc(constants, f.isAt); index >= 0 {
		if runs, recipes := runsOf(f.text, spans), recipesOf(constants[index]); len(runs) == len(recipes) {
			d.runs, d.recipes = runs, recipes
		}
	}
	note := u.cluster.live(f.object).text("metadata", "annotations", madeOf)
	for i, r := range d.runs {
		if pieces := d.found[r.from:r.to]; f.isOutdated(note, pieces, d.recipes[i]) {
			clear(pieces)
		}
	}
	return d
}

// keepDerived puts back the live values that are made of draws which no object shows, such as
// `randAlphaNum 32 | sha256sum`.
func (u *upgrade) keepDerived(objects []Object, fields, checksums []field, isUnshown func(part) bool) error {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return slices.ContainsFunc(checksums, f.isAt) })
	if len(fields) == 0 {
		return nil
	}
	constants := u.constantFields(isUnshown)
	var derivations []derivation
	// A Secret's own key is believed over its copies, and any copy serves a field that is new.
	believed, elsewhere := map[[2]string]string{}, map[[2]string]string{}
	for _, f := range fields {
		d := u.derive(f, constants)
		derivations = append(derivations, d)
		for i, live := range d.found {
			identity := d.identity(i)
			elsewhere[identity] = cmp.Or(elsewhere[identity], live)
			if f.object.isSecret() && strings.TrimSpace(d.text) == identity[0] && len(identity[0]) >= shortestUnlabelled {
				believed[identity] = cmp.Or(believed[identity], live)
			}
		}
	}
	entries, changed := map[Reference][]string{}, map[Reference]bool{}
	for _, d := range derivations {
		literals := literals(d.text, d.spans)
		text := literals[0]
		for i := range d.spans {
			identity := d.identity(i)
			if d.doubtful[i] && elsewhere[identity] == "" {
				return d.ambiguity()
			}
			d.found[i] = cmp.Or(believed[identity], d.found[i], elsewhere[identity], identity[0])
			text += d.found[i] + literals[i+1]
		}
		for i, r := range d.runs {
			_, entry := d.entry(d.found[r.from:r.to], d.recipes[i])
			entries[d.object] = append(entries[d.object], entry)
		}
		if text == monotonicClock.ReplaceAllString(d.live, "") {
			text = d.live
		}
		changed[d.object] = changed[d.object] || text != d.live
		d.set(text)
	}
	for _, object := range objects {
		reference := object.reference()
		if own := entries[reference]; len(own) > 0 && (changed[reference] || u.cluster.live(reference).text("metadata", "annotations", madeOf) == "") {
			object.set(strings.Join(own, " "), "metadata", "annotations", madeOf)
		}
	}
	return nil
}

func (f field) isAt(other field) bool {
	return f.object == other.object && slices.Equal(f.path, other.path)
}
