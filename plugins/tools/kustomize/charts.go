package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"
	sigsyaml "sigs.k8s.io/yaml"

	"wasmop.dev/tools/guest"
)

// buildOptions are the flags of `kustomize build`, and the one step that may come before it.
type buildOptions struct {
	EnableHelm           bool     `json:"enableHelm"`
	LoadRestrictionsNone bool     `json:"loadRestrictionsNone"`
	KubeVersion          string   `json:"kubeVersion"`
	APIVersions          []string `json:"apiVersions"`

	HelmTemplate *helmTemplate `json:"helmTemplate"`
}

// inflateCharts turns `helmCharts` into resources. Kustomize would run the helm program, so each
// chart is asked of the plugin, which has the helm tool.
func (s *survey) inflateCharts(k *types.Kustomization, folder, namespace string) error {
	if !s.options.EnableHelm {
		return errors.New("helmCharts needs the build option --enable-helm")
	}
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil {
		home = cmp.Or(k.HelmGlobals.ChartHome, home)
	}
	for index, chart := range k.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, namespace)
		objects, err := s.inflate(chart, folder, home)
		if _, isPending := errors.AsType[guest.Needs](err); isPending {
			continue
		}
		if err != nil {
			return fmt.Errorf("helmCharts[%d]: %w", index, err)
		}
		name := fmt.Sprintf(".helmCharts-%d.yaml", index)
		s.rewritten[path.Join(folder, name)] = objects
		k.Resources = append(k.Resources, name)
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

func (s *survey) inflate(chart types.HelmChart, folder, home string) ([]byte, error) {
	if chart.NameTemplate != "" {
		return nil, errors.New("nameTemplate is not supported; set releaseName")
	}
	root, err := s.locateChart(chart, folder, home)
	if err != nil {
		return nil, err
	}
	values, err := s.valueFiles(chart, folder, root)
	if err != nil {
		return nil, err
	}
	if len(s.options.APIVersions) > 0 {
		chart.ApiVersions = s.options.APIVersions
	}
	rendered, err := s.rendered(values, map[string]any{
		"path":        root,
		"releaseName": chart.ReleaseName,
		"namespace":   chart.Namespace,
		"kubeVersion": cmp.Or(s.options.KubeVersion, chart.KubeVersion),
		"apiVersions": chart.ApiVersions,
		"skipCrds":    !chart.IncludeCRDs,
		"skipTests":   chart.SkipTests,
	})
	if err != nil {
		return nil, err
	}
	return asGenerated(rendered, chart.SkipHooks)
}

// locateChart prefers a copy in the repository, as Kustomize does.
func (s *survey) locateChart(chart types.HelmChart, folder, home string) (string, error) {
	if chart.Name == "" {
		return "", errors.New("name is required")
	}
	if chart.Repo != "" && chart.Version != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}
	local, err := guest.Join(folder, path.Join(home, chart.Name))
	if err != nil || guest.KindOf(local) == guest.Directory {
		return local, err
	}
	if chart.Repo == "" {
		return "", fmt.Errorf("there is no chart at %s; commit it, or set repo", local)
	}
	newest := "*"
	if chart.Devel {
		newest = ">0.0.0-0"
	}
	need := guest.Need{Kind: "chart", URL: strings.TrimSuffix(chart.Repo, "/"), Chart: chart.Name, Revision: cmp.Or(chart.Version, newest)}
	if !s.needs.Require(need) {
		return "", s.needs
	}
	return need.Mount(), nil
}

// valueFiles gives the content of each, weakest first.
func (s *survey) valueFiles(chart types.HelmChart, folder, root string) ([]string, error) {
	var first []byte
	var err error
	if defaults := path.Join(root, "values.yaml"); chart.ValuesFile != "" {
		first, err = s.load(folder, chart.ValuesFile)
	} else if guest.KindOf(defaults) != guest.Absent {
		first, err = guest.Read(defaults)
	}
	if err != nil {
		return nil, err
	}
	merged, err := withInlineValues(string(first), chart)
	if err != nil {
		return nil, err
	}
	files := []string{merged}
	for _, name := range chart.AdditionalValuesFiles {
		content, err := s.load(folder, name)
		if err != nil {
			return nil, err
		}
		files = append(files, string(content))
	}
	return files, nil
}

// load reads a file that a kustomization names, under Kustomize's load restrictions.
func (s *survey) load(folder, name string) ([]byte, error) {
	if strings.HasPrefix(name, "https://") || strings.HasPrefix(name, "http://") {
		return downloads{&s.needs}.read(name)
	}
	file, err := guest.Join(folder, name)
	if err != nil {
		return nil, err
	}
	if file, err = guest.RealPath(file); err != nil {
		return nil, err
	}
	if !s.options.LoadRestrictionsNone && !strings.HasPrefix(file, folder+"/") {
		return nil, fmt.Errorf("%s is not in or below %s; move it there", file, folder)
	}
	return guest.Read(file)
}

func withInlineValues(file string, chart types.HelmChart) (string, error) {
	mode := cmp.Or(chart.ValuesMerge, "override")
	if mode != "override" && mode != "merge" && mode != "replace" {
		return "", errors.New("valuesMerge must be override, merge or replace")
	}
	if len(chart.ValuesInline) == 0 {
		return file, nil
	}
	values, err := yaml.FromMap(chart.ValuesInline)
	if err != nil {
		return "", err
	}
	if mode != "replace" {
		fromFile, err := yaml.Parse(file)
		if errors.Is(err, io.EOF) {
			fromFile, err = yaml.Parse("{}")
		}
		if err != nil {
			return "", fmt.Errorf("valuesFile: %w", err)
		}
		if mode == "override" {
			values, err = merge2.Merge(values, fromFile, yaml.MergeOptions{})
		} else {
			values, err = merge2.Merge(fromFile, values, yaml.MergeOptions{})
		}
		if err != nil {
			return "", errors.New("valuesInline does not fit the values file: a key has another type in each")
		}
	}
	// Through a map, as in Kustomize, so that `yes` and `on` reach Helm as strings.
	plain, err := values.Map()
	if err != nil {
		return "", err
	}
	text, err := sigsyaml.Marshal(plain)
	return string(text), err
}

// asGenerated marks a chart's objects as Kustomize does, which keeps `namespace` from moving them.
func asGenerated(rendered []byte, skipHooks bool) ([]byte, error) {
	objects, err := provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(rendered)
	if err != nil {
		return nil, withoutQuotations(err)
	}
	var stream []byte
	for _, object := range objects {
		if _, isHook := object.GetAnnotations()["helm.sh/hook"]; isHook && skipHooks {
			continue
		}
		if err := object.PipeE(yaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true")); err != nil {
			return nil, err
		}
		text, err := object.RNode.String()
		if err != nil {
			return nil, err
		}
		stream = fmt.Appendf(stream, "---\n%s", text)
	}
	return stream, nil
}
