package wasmoptest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

var (
	namespaceName = regexp.MustCompile(`^(\*|[-A-Za-z0-9]{0,63})$`)
	objectName    = regexp.MustCompile(`^[^/%\p{Cc}]{1,253}$`)
)

type stored struct {
	wire.Kind
	Metadata wasmop.Metadata
	whole    wasmop.JSON
	health   *wasmop.Health
	// As clusterName gives it, or nil for every cluster.
	cluster *string
}

type readOptions struct {
	Cluster       *wasmop.Cluster
	ManagedFields bool
}

// clusterName is empty for the parent's.
func clusterName(cluster *wasmop.Cluster) string {
	if cluster == nil {
		return ""
	}
	return cmp.Or(cluster.Server, cluster.Secret.Name)
}

func (w *world) add(object wasmop.JSON, health *wasmop.Health, cluster *string) {
	added := convert[stored](w.t, object)
	added.whole, added.health, added.cluster = object, health, cluster
	w.objects = append(w.objects, added)
}

func (w *world) namespaceOf(asked string) (string, error) {
	if !namespaceName.MatchString(asked) {
		return "", fmt.Errorf("`%s` is not the name of a namespace", asked)
	}
	return cmp.Or(asked, w.namespace), nil
}

// An object with no namespace is found in all of them.
func (w *world) within(kind wire.Kind, namespace string, cluster *wasmop.Cluster) (found []stored, err error) {
	wanted, err := w.namespaceOf(namespace)
	if err != nil {
		return nil, err
	}
	for _, object := range w.objects {
		if object.Kind != kind {
			continue
		}
		if object.Metadata.Namespace != "" && wanted == "" {
			return nil, fmt.Errorf("reading a %s needs a namespace, since the parent has none", kind.Kind)
		}
		isOnCluster := object.cluster == nil || *object.cluster == clusterName(cluster)
		if isOnCluster && (wanted == "*" || cmp.Or(object.Metadata.Namespace, wanted) == wanted) {
			found = append(found, object)
		}
	}
	order := func(a, b stored) int {
		return cmp.Or(cmp.Compare(a.Metadata.Namespace, b.Metadata.Namespace), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	}
	slices.SortStableFunc(found, order)
	return slices.CompactFunc(found, func(a, b stored) bool { return order(a, b) == 0 }), nil
}

func (w *world) find(kind wire.Kind, namespace, name string, cluster *wasmop.Cluster) (*stored, error) {
	if !objectName.MatchString(name) || name == "." || name == ".." || namespace == "*" {
		return nil, fmt.Errorf("`%s` in one namespace does not name a %s", name, kind.Kind)
	}
	objects, err := w.within(kind, namespace, cluster)
	for _, object := range objects {
		if object.Metadata.Name == name {
			return &object, nil
		}
	}
	return nil, err
}

func (w *world) shown(object stored, options readOptions) wire.JSON {
	whole := convert[wasmop.Map](w.t, object.whole)
	if metadata, _ := whole["metadata"].(wasmop.Map); !options.ManagedFields {
		delete(metadata, "managedFields")
	}
	return wire.JSON(encode(w.t, whole))
}

func (w *world) Get(kind wire.Kind, namespace, name string, options wire.JSON) (answer wire.Answer[*wire.JSON]) {
	read := convert[readOptions](w.t, json.RawMessage(options))
	object, err := w.find(kind, namespace, name, read.Cluster)
	if err != nil {
		return invalid[*wire.JSON](err)
	}
	if object != nil {
		answer.Ok = new(w.shown(*object, read))
	}
	return answer
}

func (w *world) List(kind wire.Kind, namespace, selector string, options wire.JSON) (answer wire.Answer[[]wire.JSON]) {
	requirements, err := parseSelector(selector)
	if err != nil {
		return invalid[[]wire.JSON](err)
	}
	read := convert[readOptions](w.t, json.RawMessage(options))
	objects, err := w.within(kind, namespace, read.Cluster)
	if err != nil {
		return invalid[[]wire.JSON](err)
	}
	for _, object := range objects {
		if !slices.ContainsFunc(requirements, func(holds requirement) bool { return !holds(object.Metadata.Labels) }) {
			answer.Ok = append(answer.Ok, w.shown(object, read))
		}
	}
	return answer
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
	options := convert[wasmop.Object](w.t, json.RawMessage(object.Options))
	live, err := w.find(wanted.Kind, wanted.Metadata.Namespace, wanted.Metadata.Name, options.Cluster)
	if err != nil {
		return invalid[wire.Comparison](err)
	}
	if live == nil {
		return answer
	}
	answer.Ok = wire.Comparison{
		Exists:  true,
		Changed: differences(convert[any](w.t, manifest), convert[any](w.t, live.whole), "", options.KeepLive),
	}
	if live.health != nil {
		answer.Ok.Health = &wire.Health{State: uint8(live.health.State), Message: live.health.Message}
	}
	return answer
}

func (w *world) PodLog(namespace, pod string, options wire.JSON) wire.Answer[string] {
	if _, err := w.namespaceOf(namespace); err != nil {
		return invalid[string](err)
	}
	log, found := w.PodLogs[pod]
	if !found {
		return missing[string]("Pod " + pod)
	}
	tail := cmp.Or(convert[wasmop.PodLogOptions](w.t, json.RawMessage(options)).TailLines, 1000)
	lines := slices.Collect(strings.Lines(log))
	return wire.Answer[string]{Ok: strings.Join(lines[max(len(lines)-tail, 0):], "")}
}
