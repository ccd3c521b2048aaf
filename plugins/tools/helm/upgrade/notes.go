package upgrade

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// generatedKeys is an annotation of a Secret. Once a chart has renamed the Secret or a key, nothing
// else tells that the old one has a value which the sources cannot give again.
const generatedKeys = "helm.wasmop.dev/generated-keys"

// annotate names the generated keys of each Secret, and carries over the notes that are not written anew.
func (u *upgrade) annotate(objects []Object, generated []field) error {
	for _, object := range objects {
		reference, isGenerated := object.reference(), false
		var keys []string
		for _, f := range generated {
			isGenerated = isGenerated || f.object == reference
			if f.object == reference && reference.isSecret() && len(f.path) == 2 && f.path[0] == "data" {
				keys = append(keys, f.path[1])
			}
		}
		if !isGenerated {
			continue
		}
		live := u.cluster.live(reference)
		for _, name := range []string{madeOf, outdatesPods} {
			if note := live.text("metadata", "annotations", name); note != "" && object.text("metadata", "annotations", name) == "" {
				object.set(note, "metadata", "annotations", name)
			}
		}
		if len(keys) > 0 && !object.isHook() {
			slices.Sort(keys)
			object.set(strings.Join(slices.Compact(keys), ","), "metadata", "annotations", generatedKeys)
			if err := refuseRenamedKey(object, live, keys, objects); err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseRenamedKey fails if a generated key comes while another goes with the only copy of its value.
func refuseRenamedKey(secret, live Object, keys []string, objects []Object) error {
	added := slices.IndexFunc(keys, func(key string) bool { return live.text("data", key) == "" })
	if added < 0 {
		return nil
	}
	for key := range strings.SplitSeq(live.text("metadata", "annotations", generatedKeys), ",") {
		old := live.text("data", key)
		if old != "" && secret.text("data", key) == "" && !slices.ContainsFunc(objects, func(o Object) bool { return o.hasCopy(old) }) {
			return fmt.Errorf("Secret %s: the key %s has the only copy of a generated value, and the chart drops it and adds %s; "+
				"in the live Secret, copy the value to the new key to keep it, or remove the old key to get a new one",
				secret.reference().Name, key, keys[added])
		}
	}
	return nil
}

func (o Object) hasCopy(encoded string) bool {
	value, _ := base64.StdEncoding.DecodeString(encoded)
	for key := range o.fields("data") {
		text, _ := base64.StdEncoding.DecodeString(o.text("data", key))
		if o.reference().isSecret() && strings.Contains(string(text), string(value)) {
			return true
		}
	}
	return false
}
