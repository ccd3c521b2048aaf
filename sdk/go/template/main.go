// A Greeting keeps a message in some ConfigMaps.
package main

import (
	"fmt"

	"wasmop.dev/sdk/wasmop"
)

type Spec struct {
	Message  string `json:"message" default:"Hello" description:"What to say."`
	Replicas int    `json:"replicas" default:"1" minimum:"0" maximum:"100" description:"How many ConfigMaps say it."`
}

type Status struct {
	ConfigMaps int `json:"configMaps" description:"How many ConfigMaps there should be."`
}

// reconcile returns all that the parent should have. The host applies it and prunes the rest.
func reconcile(ctx *wasmop.Context, parent *wasmop.Parent[Spec, Status]) (*wasmop.Response[Status], error) {
	response := &wasmop.Response[Status]{Status: &Status{ConfigMaps: parent.Spec.Replicas}}
	for i := range parent.Spec.Replicas {
		response.Objects = append(response.Objects, wasmop.Object{Manifest: wasmop.Map{
			"apiVersion": "v1",
			"kind":       "ConfigMap",
			"metadata":   wasmop.Map{"name": fmt.Sprintf("%s-%d", parent.Name, i)},
			"data":       wasmop.Map{"message": parent.Spec.Message},
		}})
	}
	return response, nil
}

var plugin = wasmop.Plugin[Spec, Status]{
	Name:        "my-plugin",
	Version:     "0.1.0",
	APIVersion:  "example.com/v1",
	Kind:        "Greeting",
	Permissions: wasmop.Permissions{Manage: []wasmop.Rule{wasmop.Resources("", "configmaps")}},
	Reconcile:   reconcile,
}

func init() { wasmop.Export(plugin) }

// Go needs a main, but the host never calls it.
func main() {}
