package main

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmophttp"
)

// try gives a finding, or the kind of the host's error.
func try(finding any, err error) any {
	if refusal, is := errors.AsType[*wasmop.Error](err); is {
		return Map{"error": refusal.Kind.String()}
	} else if err != nil {
		panic(err)
	}
	return finding
}

func reads(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	here := ctx.Cluster()
	data := func(reader wasmop.Reader, kind, name string) any {
		var object struct{ Data Map }
		_, err := reader.Get("v1", kind, name, &object)
		return try(object.Data, err)
	}

	var listed []struct{ Metadata wasmop.Metadata }
	listErr := here.List("v1", "ConfigMap", "probe=yes", &listed)
	names := []string{}
	for _, object := range listed {
		names = append(names, object.Metadata.Name)
	}

	discovery, discoverErr := here.Discover()
	var plural any
	for _, served := range discovery.Kinds {
		if served.APIVersion == "apps/v1" && served.Kind == "Deployment" {
			plural = served.Plural
		}
	}

	comparison, compareErr := ctx.Compare(wasmop.Object{Manifest: configMap("wanted", Map{"text": "changed"})})
	return report(parent, Map{
		"get":      data(here, "ConfigMap", "wanted"),
		"absent":   data(here, "ConfigMap", "absent"),
		"denied":   data(here, "Secret", "denied"),
		"remote":   data(here.On(remote).Namespace("default"), "ConfigMap", "wanted"),
		"list":     try(names, listErr),
		"discover": try(Map{"version": discovery.Version, "plural": plural}, discoverErr),
		"compare":  try(Map{"exists": comparison.Exists, "changed": comparison.Changed}, compareErr),
		"podLog":   try(here.PodLog("pod", wasmop.PodLogOptions{Container: "main", TailLines: 1})),
	}), nil
}

func sources(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	source := wasmop.Source{Kind: wasmop.Git, URL: parent.Spec.URL, PollSeconds: new(0)}
	resolved, err := ctx.Resolve(source, "main")
	if err != nil {
		return nil, err
	}
	tree, err := ctx.Open(source, resolved)
	if err != nil {
		return nil, err
	}
	read := func(path string) any {
		content, err := tree.ReadFile(path)
		return try(string(content), err)
	}
	kustomize := func(path string) any {
		output, err := ctx.RunTool("kustomize", []wasmop.Mount{
			{Path: "/source", Tree: tree},
			{Path: "/source/work/kustomization.yaml", File: []byte("resources: [../base]\n")},
		}, Map{"path": path})
		if refusal, is := errors.AsType[*wasmop.ToolError](err); is && refusal.Needs != nil {
			return Map{"needs": refusal.Needs}
		} else if is {
			return Map{"failed": refusal.Message}
		}
		return try(Map{"output": string(output)}, err)
	}
	entries, err := tree.Entries("", true)
	var pairs [][2]string
	for _, entry := range entries {
		pairs = append(pairs, [2]string{entry.Path, entry.Kind.String()})
	}
	return report(parent, Map{
		"resolved":   resolved,
		"entries":    try(pairs, err),
		"read":       read("base/greeting.txt"),
		"missing":    read("absent.txt"),
		"tool":       kustomize("/source/work"),
		"toolFailed": kustomize("/absent"),
	}), nil
}

func post(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, parent.Spec.URL, strings.NewReader(parent.Spec.Text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Probe", "yes")
	response, err := wasmophttp.Client(ctx).Do(request)
	if err != nil {
		return report(parent, Map{"http": try(nil, err)}), nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	answer := Map{"status": response.StatusCode, "header": response.Header.Get("X-Answer"), "body": string(body)}
	return report(parent, Map{"http": try(answer, err)}), nil
}
