// An annotated Deployment gets a ConfigMap.
package main

import "wasmop.dev/sdk/wasmop"

// reconcile returns all that the parent should have. The host applies it and prunes the rest.
func reconcile(ctx *wasmop.Context, parent *wasmop.Parent[wasmop.Map, wasmop.Map]) (*wasmop.Response[wasmop.Map], error) {
	response := &wasmop.Response[wasmop.Map]{}
	if message, ok := parent.Annotations["example.com/message"]; ok {
		response.Objects = append(response.Objects, wasmop.Object{Manifest: wasmop.Map{
			"apiVersion": "v1",
			"kind":       "ConfigMap",
			"metadata":   wasmop.Map{"name": parent.Name + "-message"},
			"data":       wasmop.Map{"message": message},
		}})
	}
	return response, nil
}

var plugin = wasmop.Plugin[wasmop.Map, wasmop.Map]{
	Name:        "my-plugin",
	Version:     "0.1.0",
	APIVersion:  "apps/v1",
	Kind:        "Deployment",
	Existing:    true,
	Permissions: wasmop.Permissions{Manage: []wasmop.Rule{wasmop.Resources("", "configmaps")}},
	Reconcile:   reconcile,
}

func init() { wasmop.Export(plugin) }

// Go needs a main, but the host never calls it.
func main() {}
