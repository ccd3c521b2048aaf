// Package wasmoptest runs a plugin under `go test`, against a made-up world.
//
// Reads are answered as the host answers them. Grants are not checked, and a panic is left to the test.
package wasmoptest

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"reflect"
	"testing"
	"time"

	"wasmop.dev/sdk/internal/schema"
	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

// Call is what one call is given and can reach. Only Parent is needed.
//
// Each `any` is something that marshals to JSON, such as a [wasmop.Map] or [wasmop.JSON].
type Call struct {
	// Parent gets the defaults of the plugin's CRD, but is not validated. With an apiVersion and
	// a kind, it can also be read.
	Parent any
	Config any
	// Children can also be read, each on its own cluster.
	Children   []wasmop.Child
	Unobserved string
	Orphaning  bool
	Previewing bool
	Memo       string
	LastPass   []wasmop.Outcome
	Action     *wasmop.Action

	// Old makes the request of [Mutate] or [Validate] an update, and Deleting a deletion. Otherwise
	// it is a creation.
	Old      any
	Deleting bool
	User     wasmop.User
	DryRun   bool

	// Packed has the content of each packed file.
	Packed map[string]string
	// Readable has further objects that can be read, on every cluster.
	Readable  []any
	Discovery wasmop.Discovery
	// PodLogs has the log of each Pod, by name.
	PodLogs map[string]string
	Sources []Revision
	Tools   map[string]Tool
	// HTTP stands in for every server.
	HTTP http.Handler
	// Now is by default the start of 1970.
	Now time.Time
}

// Revision is one state of a git repository, chart or artifact.
type Revision struct {
	URL string
	// Revision, such as a branch, resolves to Resolved, such as a commit.
	Revision, Resolved string
	// Files has the content of each path.
	Files map[string]string
}

// Tool stands in for a tool, and gets the mounted files by absolute path. An error that is not a
// [wasmop.ToolError] becomes the message of one.
type Tool func(files map[string]string, arguments wasmop.JSON) ([]byte, error)

func (c Call) config(t testing.TB) wasmop.JSON {
	if c.Config == nil {
		return wasmop.JSON("{}")
	}
	return encode(t, c.Config)
}

// Describe gives what the plugin says of itself, with the Call's Config and Packed.
func Describe[Spec, Status any](t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call) (*wasmop.Description, error) {
	t.Helper()
	description, err := wire.Describe(plugin, newWorld(t, call, ""), wire.JSON(call.config(t)))
	return description.(*wasmop.Description), err
}

// Reconcile loads the plugin, as the host would, and calls its Reconcile.
func Reconcile[Spec, Status any](t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call) (*wasmop.Response[Status], error) {
	t.Helper()
	ctx, parent, err := prepare(t, plugin, call)
	if err != nil {
		return nil, err
	}
	return plugin.Reconcile(ctx, parent)
}

// Finalize loads the plugin, as the host would, and calls its Finalize.
func Finalize[Spec, Status any](
	t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call,
) (response *wasmop.Response[Status], done bool, err error) {
	t.Helper()
	if plugin.Finalize == nil {
		t.Fatal("the plugin has no Finalize")
	}
	ctx, parent, err := prepare(t, plugin, call)
	if err != nil {
		return nil, false, err
	}
	return plugin.Finalize(ctx, parent)
}

// Field gives what is at a path of keys and list indexes in a manifest, as a T. It ends the test
// if there is no such thing.
func Field[T any](t testing.TB, manifest any, path ...any) (field T) {
	t.Helper()
	found := convert[any](t, manifest)
	for depth, step := range path {
		switch step := step.(type) {
		case string:
			object, _ := found.(wasmop.Map)
			found = object[step]
		case int:
			list, _ := found.([]any)
			if found = nil; 0 <= step && step < len(list) {
				found = list[step]
			}
		default:
			found = nil
		}
		if found == nil {
			t.Fatalf("there is no %v in %s", path[:depth+1], encode(t, manifest))
		}
	}
	return convert[T](t, found)
}

func prepare[Spec, Status any](
	t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call,
) (*wasmop.Context, *wasmop.Parent[Spec, Status], error) {
	t.Helper()
	if _, err := Describe(t, plugin, call); err != nil {
		return nil, nil, err
	}
	object := convert[wasmop.Map](t, call.Parent)
	if object == nil {
		t.Fatal("the Call has no Parent")
	}
	if !plugin.Existing {
		// Describe has reported any error.
		spec, _ := schema.Of(reflect.TypeFor[Spec](), "spec")
		spec["default"] = wasmop.Map{}
		fillDefaults(t, wasmop.Map{"properties": wasmop.Map{"spec": spec}}, object)
	}
	whole := encode(t, object)
	parent := new(wasmop.Parent[Spec, Status])
	if err := wire.ParseParent(wire.JSON(whole), parent); err != nil {
		return nil, nil, err
	}

	host := newWorld(t, call, parent.Namespace)
	if plugin.APIVersion == "v1" && plugin.Kind == "Namespace" {
		host.namespace = parent.Name
	}
	host.add(whole, nil, new(""))
	return &wasmop.Context{
		Context:    wire.WithHost(t.Context(), host),
		Parent:     whole,
		Config:     call.config(t),
		Children:   call.Children,
		Unobserved: call.Unobserved,
		Orphaning:  call.Orphaning,
		Previewing: call.Previewing,
		Memo:       call.Memo,
		LastPass:   call.LastPass,
		Action:     call.Action,
		Log:        slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, parent, nil
}

// fillDefaults does what the API server does with the defaults in a schema.
func fillDefaults(t testing.TB, shape wasmop.Map, value any) {
	switch value := value.(type) {
	case []any:
		items, _ := shape["items"].(wasmop.Map)
		for _, item := range value {
			fillDefaults(t, items, item)
		}
	case wasmop.Map:
		values, _ := shape["additionalProperties"].(wasmop.Map)
		for _, member := range value {
			fillDefaults(t, values, member)
		}
		properties, _ := shape["properties"].(wasmop.Map)
		for name, property := range properties {
			property := property.(wasmop.Map)
			if value[name] == nil && property["default"] != nil {
				value[name] = convert[any](t, property["default"])
			}
			fillDefaults(t, property, value[name])
		}
	}
}

func encode(t testing.TB, value any) wasmop.JSON {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func convert[T any](t testing.TB, value any) (converted T) {
	t.Helper()
	if err := encode(t, value).Decode(&converted); err != nil {
		t.Fatal(err)
	}
	return converted
}
