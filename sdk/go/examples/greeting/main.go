// A kind with a default, a check and a second version.
package main

import (
	"cmp"
	"strings"

	"wasmop.dev/sdk/wasmop"
)

type Spec struct {
	First    string `json:"first"`
	Last     string `json:"last,omitempty"`
	Language string `json:"language,omitempty"`
}

type OldSpec struct {
	Name string `json:"name"`
}

type Status struct {
	Message string `json:"message"`
}

type Greeting = wasmop.Parent[Spec, Status]

func reconcile(_ *wasmop.Context, greeting *Greeting) (*wasmop.Response[Status], error) {
	return &wasmop.Response[Status]{Status: &Status{Message: "Hello, " + greeting.Spec.First}}, nil
}

func setDefaults(_ *wasmop.Context, review *wasmop.Review[Greeting]) (wasmop.Verdict, error) {
	review.Object.Spec.Language = cmp.Or(review.Object.Spec.Language, "en")
	return wasmop.Verdict{}, nil
}

func validate(_ *wasmop.Context, review *wasmop.Review[Greeting]) (wasmop.Verdict, error) {
	if review.Object.Spec.First == "" {
		return wasmop.Refusef("spec.first is empty"), nil
	}
	return wasmop.Verdict{}, nil
}

func toOwn(old OldSpec) (Spec, error) {
	first, last, _ := strings.Cut(old.Name, " ")
	return Spec{First: first, Last: last}, nil
}

func fromOwn(spec Spec) (OldSpec, error) {
	return OldSpec{Name: strings.TrimSpace(spec.First + " " + spec.Last)}, nil
}

var plugin = wasmop.Plugin[Spec, Status]{
	Name:       "greeting",
	Version:    "0.1.0",
	APIVersion: "example.com/v1",
	Kind:       "Greeting",
	Reconcile:  reconcile,
	Mutate:     setDefaults,
	Validate:   validate,
	Versions:   []wasmop.Version[Spec, Status]{{Name: "v1alpha1", Spec: wasmop.Converting(toOwn, fromOwn)}},
}

func init() { wasmop.Export(plugin) }

func main() {}
