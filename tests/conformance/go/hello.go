package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"wasmop.dev/sdk/wasmop"
)

const defaultImage = "registry.k8s.io/e2e-test-images/agnhost:2.53"

type deployment struct {
	Spec struct {
		Selector struct{ MatchLabels map[string]string }
	}
	Status struct{ Replicas, ReadyReplicas int32 }
}

func hello(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	var config Config
	if err := ctx.Config.Decode(&config); err != nil {
		return nil, err
	}
	var live deployment
	found, err := ctx.Child("apps/v1", "Deployment", parent.Name, &live)
	if !found && config.Adopt {
		_, err = ctx.Cluster().Get("apps/v1", "Deployment", parent.Name, &live)
	}
	if err != nil {
		return nil, err
	}
	// A selector cannot change, so a Deployment that exists keeps its own.
	labels := live.Spec.Selector.MatchLabels
	if labels == nil {
		labels = map[string]string{"app.kubernetes.io/name": "echoservice", "app.kubernetes.io/instance": parent.Name}
	}
	container := Map{"name": "echoservice", "image": defaultImage, "args": []string{"netexec", "--http-port=8395"}}
	if image := cmp.Or(parent.Spec.Image, config.Image); image != "" {
		container = Map{"name": "echoservice", "image": image}
	}
	port := Map{"protocol": "TCP", "port": 8375, "targetPort": 8395}
	if parent.Spec.NodePort != 0 {
		port["nodePort"] = parent.Spec.NodePort
	}
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		terms = append(terms, key+"="+labels[key])
	}
	return &Response{
		Objects: []wasmop.Object{{Adopt: config.Adopt, Manifest: Map{
			"apiVersion": "v1", "kind": "Service", "metadata": Map{"name": parent.Name},
			"spec": Map{"type": "NodePort", "selector": labels, "ports": []Map{port}},
		}}, {Adopt: config.Adopt, Manifest: Map{
			"apiVersion": "apps/v1", "kind": "Deployment", "metadata": Map{"name": parent.Name},
			"spec": Map{
				"replicas": parent.Spec.Size,
				"selector": Map{"matchLabels": labels},
				"template": Map{"metadata": Map{"labels": labels}, "spec": Map{"containers": []Map{container}}},
			},
		}}},
		Status: &Status{Replicas: &live.Status.Replicas, ReadyReplicas: &live.Status.ReadyReplicas, Selector: strings.Join(terms, ",")},
	}, nil
}
