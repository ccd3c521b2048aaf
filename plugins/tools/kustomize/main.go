// The kustomize tool: `kustomize edit`, then `kustomize build`. docs/tools.md has its arguments.
package main

import (
	"fmt"
	"net/http"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"wasmop.dev/tools/guest"
)

type arguments struct {
	Path   string       `json:"path"`
	Output guest.Output `json:"output"`
	edits
	buildOptions
}

func init() { guest.Serve(build) }

func main() {}

func build(arguments *arguments) ([]byte, error) {
	root, err := guest.RootFolder(arguments.Path)
	if err != nil {
		return nil, err
	}
	survey, err := surveyFrom(root, &arguments.edits, arguments.buildOptions)
	if err != nil {
		return nil, err
	}
	// Kustomize keeps its schema in a global. Parsing the built-in one is most of a cold build, so
	// that stays between runs, but it must not mix with a kustomization's own.
	if survey.hasOwnSchema {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	if arguments.LoadRestrictionsNone {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	http.DefaultTransport = downloads{&survey.needs}
	objects, err := krusty.MakeKustomizer(options).Run(fileSystem{rewritten: survey.rewritten}, root)
	if len(survey.needs) > 0 {
		return nil, survey.needs
	}
	if err != nil {
		return nil, withoutQuotations(err)
	}
	if err := survey.restoreOrigins(objects); err != nil {
		return nil, err
	}
	if arguments.Output.YAML {
		return objects.AsYaml()
	}
	return asJSON(objects)
}

func asJSON(objects resmap.ResMap) ([]byte, error) {
	var texts [][]byte
	for _, object := range objects.Resources() {
		text, err := object.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		texts = append(texts, text)
	}
	return guest.Array(texts), nil
}
