package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	gotemplate "text/template"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"wasmop.dev/tools/helm/upgrade"
)

// A word that a chart may join to an API's name: `"metrics.k8s.io/v1/PodMetrics"` or `"PodMetrics"`.
var possibleKind = regexp.MustCompile(`[/"]([A-Z][A-Za-z0-9]*)"`)

// over renders the chart for a cluster that may have it already.
func (i *installation) over(cluster *upgrade.Cluster) ([]byte, error) {
	result, err := upgrade.Render(func(functions gotemplate.FuncMap, suppose bool) ([]upgrade.Object, upgrade.Texts, error) {
		var moreAPIs []string
		if suppose {
			moreAPIs = i.possibleKinds(cluster.UnknownAPIs)
		}
		manifest, err := i.render(functions, moreAPIs)
		if err != nil {
			return nil, nil, err
		}
		objects, err := manifest.asObjects(i.arguments.Operator != nil)
		return objects, manifest.notes, err
	}, cluster)
	if err != nil {
		return nil, err
	}
	if i.arguments.Operator == nil || len(result.Questions) > 0 {
		return json.Marshal(result)
	}
	described, err := i.describe(result)
	if err != nil {
		return nil, err
	}
	return json.Marshal(described)
}

// possibleKinds gives each API with each kind that the chart or its values may name.
func (i *installation) possibleKinds(apis []string) (all []string) {
	kinds := map[string]bool{}
	note := func(text []byte) {
		for _, match := range possibleKind.FindAllSubmatch(text, -1) {
			kinds[string(match[1])] = true
		}
	}
	noteValues := func(values map[string]any) {
		// What was read from YAML can be written as JSON.
		text, _ := json.Marshal(values)
		note(text)
	}
	noteValues(i.values)
	visit(i.chart, func(each *chart.Chart) {
		noteValues(each.Values)
		for _, file := range each.Templates {
			note(file.Data)
		}
	})
	for kind := range kinds {
		for _, api := range apis {
			all = append(all, fmt.Sprintf("%s/%s", api, kind))
		}
	}
	return all
}

// visit calls a function for a chart and each of its subcharts.
func visit(parent *chart.Chart, do func(*chart.Chart)) {
	do(parent)
	for _, subchart := range parent.Dependencies() {
		visit(subchart, do)
	}
}
