package main

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"wasmop.dev/sdk/wasmop"
)

var probes = map[string]func(*wasmop.Context, *Parent) (*Response, error){
	"":          hello,
	"echo":      echo,
	"chance":    chance,
	"reads":     reads,
	"sources":   sources,
	"http":      post,
	"modes":     modes,
	"response":  wholeResponse,
	"request":   request,
	"others":    others,
	"memo":      memo,
	"permanent": permanent,
	"transient": func(_ *wasmop.Context, parent *Parent) (*Response, error) {
		return nil, errors.New(parent.Spec.Text)
	},
	"panic": func(_ *wasmop.Context, parent *Parent) (*Response, error) {
		panic(parent.Spec.Text) // the panic probe
	},
}

var remote = &wasmop.Cluster{Secret: wasmop.SecretName{Name: "remote"}, Kubeconfig: wasmop.SecretValue{Key: "kubeconfig"}}

func configMap(name string, data Map) Map {
	manifest := Map{"apiVersion": "v1", "kind": "ConfigMap", "metadata": Map{"name": name}}
	if data != nil {
		manifest["data"] = data
	}
	return manifest
}

func report(parent *Parent, findings Map) *Response {
	text, err := json.Marshal(findings)
	if err != nil {
		panic(err)
	}
	return &Response{Objects: []wasmop.Object{{Manifest: configMap(parent.Name, Map{"report": string(text)})}}}
}

func echo(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	spec := parent.Spec
	ctx.Log.Info(spec.Text, "probe", "echo")
	fmt.Println("printed", spec.Text)
	var untyped struct{ Spec Map }
	if err := ctx.Parent.Decode(&untyped); err != nil {
		return nil, err
	}
	response := report(parent, Map{
		"text": spec.Text, "paddingBytes": len(spec.Padding), "big": spec.Big + 1, "untypedBig": untyped.Spec["big"],
	})
	response.Status = &Status{Big: new(spec.Big + 1)}
	return response, nil
}

func chance(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	response := report(parent, Map{
		"now":          ctx.Now().UnixMilli(),
		"random":       hex.EncodeToString(ctx.RandomBytes(16)),
		"nativeNow":    time.Now().UnixMilli(),
		"nativeRandom": rand.Float64(),
	})
	response.Objects[0].Fingerprint = "chance"
	return response, nil
}

func modes(_ *wasmop.Context, parent *Parent) (*Response, error) {
	name, data := parent.Name, Map{"text": parent.Spec.Text}
	objects := []wasmop.Object{
		{
			Manifest: configMap(name+"-apply", data),
			Wave:     1, Adopt: true, Recreate: true, Hold: true,
			WhenDropped: wasmop.FateLeave, WhenParentDeleted: wasmop.FateDelete,
			KeepLive: []string{"/data/kept"}, Remove: []string{"/data/removed"},
			Propagation: wasmop.PropagateForeground,
		},
		{Manifest: configMap(name+"-create", data), Mode: wasmop.Create},
		{Manifest: configMap(name+"-keep", nil), Mode: wasmop.Keep},
		{Manifest: configMap(name+"-delete", nil), Mode: wasmop.Delete},
		{Manifest: configMap(name+"-release", nil), Mode: wasmop.Release},
	}
	if parent.Spec.URL != "" {
		far := configMap("", data)
		far["metadata"] = wasmop.Metadata{Name: name + "-remote", Namespace: "default"}
		objects = append(objects, wasmop.Object{Manifest: far, Cluster: remote})
	}
	return &Response{Objects: objects}, nil
}

func wholeResponse(_ *wasmop.Context, parent *Parent) (*Response, error) {
	text := parent.Spec.Text
	return &Response{
		Objects:        []wasmop.Object{{Manifest: configMap(parent.Name, nil)}},
		Health:         &wasmop.Health{State: wasmop.Degraded, Message: text},
		Events:         []wasmop.Event{{Reason: "Probed", Message: text}, {Warning: true, Reason: "Warned", Message: text}},
		RequeueAfter:   time.Hour,
		ParentPatch:    Map{"metadata": Map{"labels": Map{"probed": "yes"}}},
		WithoutPruning: true,
	}, nil
}

func request(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	name, findings := parent.Name+"-child", Map{"child": nil, "lastPass": nil}
	for _, child := range ctx.Children {
		var object struct{ Metadata wasmop.Metadata }
		if err := child.Object.Decode(&object); err != nil {
			return nil, err
		}
		if object.Metadata.Name == name {
			seen := Map{"name": name, "wave": child.Wave, "health": nil}
			if child.Health != nil {
				seen["health"] = child.Health.State.String()
			}
			findings["child"] = seen
		}
	}
	for _, outcome := range ctx.LastPass {
		if outcome.Name == name {
			findings["lastPass"] = outcome.Effect.String()
		}
	}
	response := report(parent, findings)
	response.Objects = append([]wasmop.Object{{Manifest: configMap(name, nil), Wave: -1}}, response.Objects...)
	return response, nil
}

func memo(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	if ctx.Memo == "" {
		return nil, &wasmop.Failure{Message: "there is no memo", Memo: parent.Spec.Text}
	}
	response := report(parent, Map{"memo": ctx.Memo})
	response.Memo, response.Sequential = ctx.Memo, true
	return response, nil
}

func permanent(_ *wasmop.Context, parent *Parent) (*Response, error) {
	return nil, &wasmop.Failure{
		Message:   parent.Spec.Text,
		Permanent: true,
		Reason:    "Probed",
		Status:    Status{Big: &parent.Spec.Big},
		Events:    []wasmop.Event{{Warning: true, Reason: "Warned", Message: parent.Spec.Text}},
	}
}

func others(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	web := Map{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": Map{"name": "web"}, "spec": Map{"replicas": parent.Spec.Size}}
	_, denied := ctx.Cluster().GetIfGranted("v1", "Secret", "denied", new(Map))
	packed, err := ctx.Packed().ReadFile("tool")
	response := report(parent, Map{"optional": try(nil, denied), "packed": try(string(packed), err)})
	response.Objects[0].ReadyWhen = "has(self.data.report)"
	scale := wasmop.Object{Manifest: web, Patch: true, Subresource: wasmop.ScaleSubresource, Optional: true}
	response.Objects = append(response.Objects, scale)
	return response, nil
}
