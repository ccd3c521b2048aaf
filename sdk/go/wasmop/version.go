package wasmop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"wasmop.dev/sdk/internal/edits"
)

// Version is another version of the plugin's kind. Only its conversions see it.
type Version[Spec, Status any] struct {
	// Name is such as v1alpha1.
	Name string
	// Spec and Status are left out where they are the plugin's own. A status keeps its conditions
	// and observedGeneration.
	Spec    Conversion[Spec]
	Status  Conversion[Status]
	Columns []Column
	Scale   Scale
	// Stored stores objects in this version, in place of the plugin's own.
	Stored bool
	// Deprecated, unless empty, is a warning for whoever uses it.
	Deprecated string
}

// Conversion is a spec or a status as another version has it. Make one with [Converting].
type Conversion[Own any] struct{ ways }

type ways struct {
	shape          reflect.Type
	toOwn, fromOwn func(key string, value any) (any, error)
}

// Converting makes a [Conversion] from the ways to and from the plugin's own type.
//
// Any field may arrive as its zero value, because a server-side apply converts parts of objects.
// The functions should not fail: an object that cannot be converted cannot be read.
func Converting[Other, Own any](toOwn func(Other) (Own, error), fromOwn func(Own) (Other, error)) Conversion[Own] {
	return Conversion[Own]{ways{reflect.TypeFor[Other](), step(toOwn), step(fromOwn)}}
}

func step[From, To any](convert func(From) (To, error)) func(string, any) (any, error) {
	return func(key string, value any) (any, error) {
		var from From
		if err := JSON(options(value)).Decode(&from); err != nil {
			return nil, errors.New(misfit(key, err))
		}
		to, err := convert(from)
		if err != nil {
			return nil, err
		}
		converted, err := plain(to)
		// The nulls that the user wrote, in free-form fields, are data.
		nulls := map[string]bool{}
		edits.AddNullKeys(value, nulls)
		return edits.WithoutNulls(converted, nulls), err
	}
}

// addTo adds it to a CRD that [CRD.manifest] made.
func (v Version[Spec, Status]) addTo(crd Map, writer StatusWriter) error {
	spec := crd["spec"].(Map)
	served := spec["versions"].([]Map)
	if slices.ContainsFunc(served, func(other Map) bool { return other["name"] == v.Name }) {
		return fmt.Errorf("the version %s is declared twice: the Reconciler's `for` must name the version that the "+
			"plugin reconciles, not one that it converts", v.Name)
	}
	entry, err := CRD{Columns: v.Columns, Scale: v.Scale}.version(
		v.Name, writer, cmp.Or(v.Spec.shape, reflect.TypeFor[Spec]()), cmp.Or(v.Status.shape, reflect.TypeFor[Status]()),
	)
	if err != nil {
		return fmt.Errorf("version %s: %w", v.Name, err)
	}
	if v.Deprecated != "" {
		entry["deprecated"], entry["deprecationWarning"] = true, v.Deprecated
	}
	if entry["storage"] = v.Stored; v.Stored {
		for _, other := range served {
			other["storage"] = false
		}
	}
	spec["versions"] = append(served, entry)
	return nil
}

// convert takes whichever version is not in Versions for the plugin's own, since a Reconciler may
// map it to any.
func (p Plugin[Spec, Status]) convert(ctx *Context, apiVersion string) (JSON, error) {
	var object Map
	if err := ctx.Parent.Decode(&object); err != nil || object["apiVersion"] == apiVersion {
		return ctx.Parent, err
	}
	if p.Convert != nil {
		converted, err := p.Convert(ctx, object, apiVersion)
		if err != nil {
			return nil, err
		}
		return json.Marshal(converted)
	}
	from, to := p.waysOf(fmt.Sprint(object["apiVersion"])), p.waysOf(apiVersion)
	for _, key := range []string{"spec", "status"} {
		given, _ := object[key].(Map)
		for _, way := range []func(string, any) (any, error){from[key].toOwn, to[key].fromOwn} {
			if way == nil || given == nil {
				continue
			}
			converted, err := way(key, object[key])
			if err != nil {
				return nil, err
			}
			if fields, is := converted.(Map); is && key == "status" {
				for _, hosts := range []string{"conditions", "observedGeneration"} {
					if fields[hosts] == nil && given[hosts] != nil {
						fields[hosts] = given[hosts]
					}
				}
			}
			object[key] = converted
		}
	}
	object["apiVersion"] = apiVersion
	return json.Marshal(object)
}

func (p Plugin[Spec, Status]) waysOf(apiVersion string) map[string]ways {
	for _, version := range p.Versions {
		if strings.HasSuffix(apiVersion, "/"+version.Name) {
			return map[string]ways{"spec": version.Spec.ways, "status": version.Status.ways}
		}
	}
	return nil
}
