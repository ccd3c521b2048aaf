package upgrade

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// madeOf is an annotation. A hash of a draw and a password shows neither, so this has a tag of each such
// value, and a digest of that value with its recipe: what the chart gives there when no draw is random.
const madeOf = "helm.wasmop.dev/input-digests"

// The pieces of a date, or of base64, are at most this far apart.
const widestGap = 2

// run is a range of spans that make up one value.
type run struct{ from, to int }

func runsOf(text string, spans []span) (runs []run) {
	for i, s := range spans {
		if i > 0 && s.start-spans[i-1].end <= widestGap && !strings.Contains(text[spans[i-1].end:s.start], "\n") {
			runs[len(runs)-1].to++
		} else {
			runs = append(runs, run{i, i + 1})
		}
	}
	return runs
}

// plainForms has a constant draw in each common encoding.
var plainForms = sync.OnceValue(func() string {
	forms := []string{constantText, constantDigits}
	for range 3 {
		for _, form := range slices.Clone(forms) {
			for _, function := range []string{"upper", "b64enc", "b32enc", "sha1sum", "sha256sum", "sha512sum"} {
				encoded, _ := callSprig(function, form)
				forms = append(forms, encoded.text)
			}
		}
	}
	return strings.ToLower(strings.Join(forms, "\n"))
})

// recipesOf gives each run's recipe. That of a draw with nothing mixed in is empty, so that the
// value outlasts a chart that encodes it another way.
func recipesOf(constant field) (recipes []string) {
	f, spans := constant.spans(nil)
	for _, r := range runsOf(f.text, spans) {
		recipe := f.text[spans[r.from].start:spans[r.to-1].end]
		if strings.Contains(plainForms(), strings.ToLower(recipe)) {
			recipe = ""
		}
		recipes = append(recipes, recipe)
	}
	return recipes
}

// constantFields gives the fields that are made of unshown draws, the same in every run.
func (u *upgrade) constantFields(isUnshown func(part) bool) []field {
	constant, err := u.render(u.cluster.lookup, constantValue, false)
	if err != nil {
		return nil
	}
	other, err := u.decoyOf(constant, isUnshown)
	if err != nil {
		return nil
	}
	return differingFields(constant.objects, other.objects, func(Reference) Object { return nil })
}

// entry is what madeOf has for one value.
func (f field) entry(pieces []string, recipe string) (tag, whole string) {
	// The field's last key tells equal values apart, and stays when a list shifts.
	key := strings.Trim(f.path[len(f.path)-1], "0123456789")
	tag = fmt.Sprintf("%.3x:", sha256.Sum256(fmt.Appendf(nil, "%q", []any{key, pieces})))
	return tag, fmt.Sprintf("%s%.8x", tag, sha256.Sum256(fmt.Appendf(nil, "%q", []any{pieces, recipe})))
}

// isOutdated is true if the note knows a value, and only with another recipe.
func (f field) isOutdated(note string, pieces []string, recipe string) bool {
	tag, whole := f.entry(pieces, recipe)
	return strings.Contains(note, tag) && !strings.Contains(note, whole)
}
