package wasmoptest_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmophttp"
	"wasmop.dev/sdk/wasmoptest"
)

type row struct {
	Ask, APIVersion, Kind, Namespace, Name, Selector, Pointer, Pod, Path, Mount, URL, Header string
	ClusterScopedParent, Recursive, Health                                                   bool
	Manifest, Answer                                                                         any
	Options                                                                                  struct {
		Cluster       *wasmop.Cluster
		ManagedFields bool
		KeepLive      []string
		TailLines     int
	}
}

func (r row) ask(ctx *wasmop.Context) (any, error) {
	reader := ctx.Cluster().On(r.Options.Cluster).Namespace(r.Namespace)
	if r.Options.ManagedFields {
		reader = reader.WithManagedFields()
	}
	apiVersion, kind := cmp.Or(r.APIVersion, "v1"), cmp.Or(r.Kind, "Service")
	tree, _ := ctx.Open(wasmop.Source{URL: "u"}, "c0ffee")
	items := []any{}
	switch r.Ask {
	case "get":
		var found any
		_, err := reader.Get(apiVersion, kind, r.Name, &found)
		return at(found, r.Pointer), err
	case "list":
		var found []any
		err := reader.List(apiVersion, kind, r.Selector, &found)
		for _, object := range found {
			items = append(items, at(object, "/metadata/name"))
		}
		return items, err
	case "compare":
		found, err := ctx.Compare(wasmop.Object{Manifest: r.Manifest, Cluster: r.Options.Cluster, KeepLive: r.Options.KeepLive})
		if r.Health && found.Health != nil {
			return found.Health.State.String(), err
		}
		return wasmop.Map{"exists": found.Exists, "changed": append([]string{}, found.Changed...)}, err
	case "podLog":
		return reader.PodLog(r.Pod, wasmop.PodLogOptions{TailLines: r.Options.TailLines})
	case "entries":
		entries, err := tree.Entries(r.Path, r.Recursive)
		for _, entry := range entries {
			items = append(items, wasmop.Map{"path": entry.Path, "kind": entry.Kind.String()})
		}
		return items, err
	case "file":
		content, err := tree.ReadFile(r.Path)
		return string(content), err
	case "tool":
		return ctx.RunTool(r.Name, []wasmop.Mount{{Path: r.Mount, Tree: tree}}, wasmop.Map{})
	case "http":
		response, err := wasmophttp.Client(ctx).Get(r.URL)
		if err != nil {
			return nil, err
		}
		return response.Header.Get(r.Header), nil
	}
	panic("there is no read called " + r.Ask)
}

func at(value any, pointer string) any {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if items, isList := value.([]any); isList {
			index, _ := strconv.Atoi(step)
			value = items[index]
		} else {
			fields, _ := value.(wasmop.Map)
			value = fields[step]
		}
	}
	return value
}

func TestEveryReadGetsTheHostsAnswer(t *testing.T) {
	var table struct {
		Parent   json.RawMessage
		Readable []any
		Children []struct {
			Object  json.RawMessage
			Health  string
			Cluster *wasmop.Cluster
		}
		PodLogs, Files, ResponseHeaders map[string]string
		Reads                           []json.RawMessage
	}
	text, err := os.ReadFile("../../../tests/conformance/reads.json")
	if err := cmp.Or(err, json.Unmarshal(text, &table)); err != nil {
		t.Fatal(err)
	}
	call := wasmoptest.Call{
		Readable: table.Readable,
		PodLogs:  table.PodLogs,
		Sources:  []wasmoptest.Revision{{URL: "u", Resolved: "c0ffee", Files: table.Files}},
		Tools:    map[string]wasmoptest.Tool{"kustomize": func(map[string]string, wasmop.JSON) ([]byte, error) { return nil, nil }},
		HTTP: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for name, value := range table.ResponseHeaders {
				w.Header().Set(name, value)
			}
		}),
	}
	for _, given := range table.Children {
		child := wasmop.Child{Object: wasmop.JSON(given.Object), Cluster: given.Cluster}
		if given.Health != "" {
			child.Health = &wasmop.Health{State: wasmop.Healthy}
		}
		call.Children = append(call.Children, child)
	}
	for _, text := range table.Reads {
		var read row
		var object wasmop.Map
		if err := cmp.Or(json.Unmarshal(text, &read), json.Unmarshal(table.Parent, &object)); err != nil {
			t.Fatal(err)
		}
		if read.ClusterScopedParent {
			delete(object["metadata"].(wasmop.Map), "namespace")
		}
		call.Parent = object
		during(t, call, func(ctx *wasmop.Context, _ *parent) {
			answer, err := read.ask(ctx)
			if err != nil {
				answer = wasmop.Map{"error": kindOf(err)}
			}
			got, _ := json.Marshal(answer)
			if want, _ := json.Marshal(read.Answer); string(got) != string(want) {
				t.Errorf("%s got %s", text, got)
			}
		})
	}
}
