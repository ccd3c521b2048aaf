package wasmoptest

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

type stored struct {
	wire.Kind
	Metadata wasmop.Metadata
	whole    wasmop.JSON
	health   *wasmop.Health
}

func (w *world) add(object wasmop.JSON, health *wasmop.Health) {
	added := convert[stored](w.t, object)
	added.whole, added.health = object, health
	w.objects = append(w.objects, added)
}

// An object with no namespace is found in all of them.
func (w *world) within(kind wire.Kind, namespace string) []stored {
	wanted := cmp.Or(namespace, w.namespace)
	return slices.DeleteFunc(slices.Clone(w.objects), func(object stored) bool {
		return object.Kind != kind || wanted != "*" && cmp.Or(object.Metadata.Namespace, wanted) != wanted
	})
}

func (w *world) find(kind wire.Kind, namespace, name string) *stored {
	for _, object := range w.within(kind, namespace) {
		if object.Metadata.Name == name {
			return &object
		}
	}
	return nil
}

func (w *world) Get(kind wire.Kind, namespace, name string, _ wire.JSON) (answer wire.Answer[*wire.JSON]) {
	if object := w.find(kind, namespace, name); object != nil {
		answer.Ok = new(wire.JSON(object.whole))
	}
	return answer
}

func (w *world) List(kind wire.Kind, namespace, selector string, _ wire.JSON) (answer wire.Answer[[]wire.JSON]) {
	if strings.TrimSpace(term.ReplaceAllString(selector, "")) != "" {
		return wire.Refuse[[]wire.JSON](wire.Invalid, selector+" is not a label selector")
	}
	objects := w.within(kind, namespace)
	slices.SortFunc(objects, func(a, b stored) int {
		return cmp.Or(cmp.Compare(a.Metadata.Namespace, b.Metadata.Namespace), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	for _, object := range objects {
		if selects(selector, object.Metadata.Labels) {
			answer.Ok = append(answer.Ok, wire.JSON(object.whole))
		}
	}
	return answer
}

// The groups are: a leading !, the key, =, == or != with a value, and in or notin with a list.
var term = regexp.MustCompile(`\s*(!?)([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)`)

func selects(selector string, labels map[string]string) bool {
	for _, parts := range term.FindAllStringSubmatch(selector, -1) {
		value, holds := labels[parts[2]]
		operator := parts[3] + parts[5]
		if operator != "" {
			holds = holds && slices.Contains(strings.Split(strings.ReplaceAll(parts[4]+parts[6], " ", ""), ","), value)
		}
		if negated := parts[1] == "!" || operator == "!=" || operator == "notin"; holds == negated {
			return false
		}
	}
	return true
}

func (w *world) Discover(wire.JSON) (answer wire.Answer[wire.Discovery]) {
	answer.Ok.Version = w.Discovery.Version
	for _, kind := range w.Discovery.Kinds {
		answer.Ok.Kinds = append(answer.Ok.Kinds, wire.ServedKind(kind))
	}
	return answer
}

func (w *world) Compare(object wire.Object) (answer wire.Answer[wire.Comparison]) {
	manifest := wasmop.JSON(object.Manifest)
	wanted := convert[stored](w.t, manifest)
	live := w.find(wanted.Kind, wanted.Metadata.Namespace, wanted.Metadata.Name)
	if live == nil {
		return answer
	}
	kept := convert[wasmop.Object](w.t, json.RawMessage(object.Options)).KeepLive
	answer.Ok = wire.Comparison{
		Exists:  true,
		Changed: differences(convert[any](w.t, manifest), convert[any](w.t, live.whole), "", kept),
	}
	if live.health != nil {
		answer.Ok.Health = &wire.Health{State: uint8(live.health.State), Message: live.health.Message}
	}
	return answer
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func differences(wanted, live any, pointer string, kept []string) (changed []string) {
	fields, isObject := wanted.(wasmop.Map)
	switch {
	case slices.Contains(kept, pointer), reflect.DeepEqual(wanted, live):
		return nil
	case !isObject:
		return []string{pointer}
	}
	liveFields, _ := live.(wasmop.Map)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		changed = append(changed, differences(fields[key], liveFields[key], pointer+"/"+pointerEscapes.Replace(key), kept)...)
	}
	return changed
}

func (w *world) PodLog(_, pod string, options wire.JSON) wire.Answer[string] {
	log, found := w.PodLogs[pod]
	if !found {
		return missing[string]("Pod " + pod)
	}
	tail := cmp.Or(convert[wasmop.PodLogOptions](w.t, json.RawMessage(options)).TailLines, 1000)
	lines := slices.Collect(strings.Lines(log))
	return wire.Answer[string]{Ok: strings.Join(lines[max(len(lines)-tail, 0):], "")}
}
