package upgrade

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// checksumInputs is an annotation of a workload. A checksum over a template that draws random values
// is itself random, so this stands for what it was made of, and tells when it is to change.
const checksumInputs = "helm.wasmop.dev/checksum-inputs"

// outdatesPods is an annotation of a Secret or ConfigMap that changed while a workload had no
// checksumInputs. A sync may reach that workload only after the change has left no other trace.
const outdatesPods = "helm.wasmop.dev/changed"

var digest = regexp.MustCompile(`^[0-9a-f]{40,}$`)

// checksumsAmong gives the annotations by which a chart restarts Pods when their settings change.
func checksumsAmong(generated []field) []field {
	return slices.DeleteFunc(slices.Clone(generated), func(f field) bool {
		last := len(f.path) - 1
		isOnPods := slices.Equal(f.path[:last], []string{"spec", "template", "metadata", "annotations"})
		return !isOnPods || !digest.MatchString(f.text) && !strings.Contains(f.path[last], "checksum")
	})
}

// settleChecksums keeps each live checksum, unless its inputs are known to have changed.
func (u *upgrade) settleChecksums(objects []Object, checksums, generated []field) {
	if len(checksums) == 0 {
		return
	}
	rendered := byReference(objects)
	values := u.generatedSettings(rendered, generated)
	for reference, object := range rendered {
		own := slices.DeleteFunc(slices.Clone(checksums), func(f field) bool { return f.object != reference })
		if len(own) == 0 {
			continue
		}
		inputs := slices.Clone(values)
		for _, f := range own {
			inputs = append(inputs, f.other)
		}
		now := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
		live := u.cluster.live(reference)
		before := live.text("metadata", "annotations", checksumInputs)
		isSame := before == now || before == "" && live != nil && !u.markChanged(rendered, generated)
		for _, f := range own {
			if f.live != "" && isSame {
				object.set(f.live, f.path...)
			}
		}
		object.set(now, "metadata", "annotations", checksumInputs)
	}
}

// markChanged says whether the data of an object with generated values is changing, or has changed.
func (u *upgrade) markChanged(rendered map[Reference]Object, generated []field) (changed bool) {
	for _, f := range generated {
		object := rendered[f.object]
		if f.path[0] != "data" || object == nil || object.isHook() {
			continue
		}
		live := u.cluster.live(f.object)
		differs := func(key string) bool { return object.text("data", key) != live.text("data", key) }
		if live.text("metadata", "annotations", outdatesPods) != "" || slices.ContainsFunc(sortedKeys(object.fields("data")), differs) {
			object.set("true", "metadata", "annotations", outdatesPods)
			changed = true
		}
	}
	return changed
}

// generatedSettings gives the generated data of Secrets and ConfigMaps, as it is going to be.
func (u *upgrade) generatedSettings(rendered map[Reference]Object, generated []field) (values []string) {
	for _, f := range generated {
		object := rendered[f.object]
		if object == nil {
			object = u.cluster.live(f.object)
		}
		// A hook may be deleted after each sync, and so get new values in the next.
		if f.path[0] == "data" && object != nil && !object.isHook() {
			values = append(values, object.text(f.path...))
		}
	}
	return values
}
