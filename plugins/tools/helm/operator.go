package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	gotemplate "text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"
	"sigs.k8s.io/yaml"

	"wasmop.dev/tools/guest"
	"wasmop.dev/tools/helm/upgrade"
)

// operator has a chart rendered as operator-sdk's Helm operator renders it.
type operator struct {
	// Unlike those of a value file, its whole numbers are integers.
	Spec           upgrade.Object    `json:"spec"`
	OverrideValues map[string]string `json:"overrideValues"`
	Revision       int               `json:"revision"`
}

// operatorResult adds what an operator needs to tell of a release.
type operatorResult struct {
	*upgrade.Result
	Values map[string]any `json:"values"`
	// A digest of the chart's files and the values.
	Inputs string         `json:"inputs"`
	Notes  string         `json:"notes"`
	Status map[string]any `json:"status"`
}

const (
	sourceAnnotation = "helm.wasmop.dev/source"
	notesFile        = "templates/NOTES.txt"
	// Its ending keeps it from being read as a manifest.
	statusFile = "templates/wasmop.status/NOTES.txt"
)

var (
	statusDefinition = regexp.MustCompile(`\{\{-?\s*define\s+"wasmop\.status"`)
	remoteReference  = regexp.MustCompile(`"\$ref"(\s*:\s*"(?:https?|file)://)`)
)

func (o *operator) values(environment guest.Variables) (map[string]any, error) {
	functions := sprig.TxtFuncMap()
	functions["env"] = func(name string) string { return environment[name] }
	functions["expandenv"] = environment.Expand
	overrides := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(o.OverrideValues)) {
		var value bytes.Buffer
		parsed, err := gotemplate.New(key).Funcs(functions).Parse(o.OverrideValues[key])
		if err == nil {
			err = parsed.Execute(&value, nil)
		}
		if err == nil {
			err = strvals.ParseIntoString(key+"="+escapeCommas(value.String()), overrides)
		}
		if err != nil {
			return nil, fmt.Errorf("watches.yaml: overrideValues: %s: %w", key, err)
		}
	}
	return loader.MergeMaps(o.Spec, overrides), nil
}

// addStatusFile has the named template "wasmop.status" rendered, which Helm by itself never does.
func addStatusFile(loaded *chart.Chart) {
	if slices.ContainsFunc(loaded.Templates, func(file *common.File) bool { return statusDefinition.Match(file.Data) }) {
		loaded.Templates = append(loaded.Templates, &common.File{Name: statusFile, Data: []byte(`{{ include "wasmop.status" . }}`)})
	}
}

// dropRemoteSchemas lets any value pass where a schema refers to a URL, be it of a server or of a file
// in the operator's image.
func dropRemoteSchemas(each *chart.Chart) {
	if each.Schema != nil {
		each.Schema = remoteReference.ReplaceAll(each.Schema, []byte(`"x-ref"$1`))
	}
}

func (i *installation) describe(result *upgrade.Result) (*operatorResult, error) {
	described := &operatorResult{Result: result, Values: i.values, Inputs: i.inputs()}
	described.Notes = result.Texts[path.Join(i.chart.Name(), notesFile)]
	if err := yaml.Unmarshal([]byte(result.Texts[path.Join(i.chart.Name(), statusFile)]), &described.Status); err != nil {
		// The parser's message may quote a value.
		return nil, errors.New(`the template "wasmop.status" must give a YAML map, such as "endpoint: db.example.com"`)
	}
	return described, nil
}

func (i *installation) inputs() string {
	hash := sha256.New()
	visit(i.chart, func(each *chart.Chart) {
		files := slices.SortedFunc(slices.Values(each.Raw), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) })
		for _, file := range files {
			fmt.Fprintf(hash, "%s %d %s", file.Name, len(file.Data), file.Data)
		}
	})
	// What was read from JSON can be written as JSON.
	_ = json.NewEncoder(hash).Encode(i.values)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}
