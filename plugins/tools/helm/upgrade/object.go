package upgrade

import (
	"encoding/base64"
	"slices"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// Object is a Kubernetes object.
type Object map[string]any

// Reference names an object as its manifest does, so the namespace may be left out.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// UnmarshalJSON reads whole numbers as integers, as Helm's client does.
func (o *Object) UnmarshalJSON(text []byte) error {
	return kubejson.Unmarshal(text, (*map[string]any)(o))
}

func (o Object) reference() Reference {
	return Reference{o.text("apiVersion"), o.text("kind"), o.text("metadata", "namespace"), o.text("metadata", "name")}
}

func (r Reference) isSecret() bool { return r.APIVersion == "v1" && r.Kind == "Secret" }

// fields gives the map at a path, or nil.
func (o Object) fields(path ...string) map[string]any {
	fields := map[string]any(o)
	for _, key := range path {
		fields, _ = fields[key].(map[string]any)
	}
	return fields
}

// text gives the string at a path, or "".
func (o Object) text(path ...string) string {
	last := len(path) - 1
	text, _ := o.fields(path[:last]...)[path[last]].(string)
	return text
}

// set makes the maps on the way, in place of whatever else is there.
func (o Object) set(text string, path ...string) {
	fields, last := map[string]any(o), len(path)-1
	for _, key := range path[:last] {
		inner, isMap := fields[key].(map[string]any)
		if !isMap {
			inner = map[string]any{}
			fields[key] = inner
		}
		fields = inner
	}
	fields[path[last]] = text
}

// Annotate sets an annotation.
func (o Object) Annotate(name, text string) { o.set(text, "metadata", "annotations", name) }

func (o Object) isHook() bool {
	helm := o.text("metadata", "annotations", "helm.sh/hook")
	return !slices.Contains([]string{"", "crd-install"}, helm) || o.text("metadata", "annotations", "argocd.argoproj.io/hook") != ""
}

// encodeStringData gives a Secret the shape that it has on the cluster.
func (o Object) encodeStringData() {
	if !o.reference().isSecret() {
		return
	}
	plain := o.fields("stringData")
	for key, value := range plain {
		if text, isText := value.(string); isText {
			o.set(base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(o, "stringData")
	}
}

func references(objects []Object) (all []Reference) {
	for _, object := range objects {
		all = append(all, object.reference())
	}
	return all
}

func byReference(objects []Object) map[Reference]Object {
	index := map[Reference]Object{}
	for _, object := range objects {
		index[object.reference()] = object
	}
	return index
}
