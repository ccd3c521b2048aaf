// The helm tool: `helm dependency build`, then `helm template`. docs/tools.md has its arguments.
//
// Helm's own `action` package links all of client-go, so this calls the packages under it.
package main

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	_ "time/tzdata" // For dateInZone.

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"wasmop.dev/tools/guest"
	"wasmop.dev/tools/helm/upgrade"
)

type arguments struct {
	Path                 string           `json:"path"`
	Output               guest.Output     `json:"output"`
	ReleaseName          string           `json:"releaseName"`
	Namespace            string           `json:"namespace"`
	KubeVersion          string           `json:"kubeVersion"`
	APIVersions          []string         `json:"apiVersions"`
	SkipCRDs             bool             `json:"skipCrds"`
	SkipTests            bool             `json:"skipTests"`
	SkipSchemaValidation bool             `json:"skipSchemaValidation"`
	Cluster              *upgrade.Cluster `json:"cluster"`
	Operator             *operator        `json:"operator"`
	valueSources
}

func init() {
	// The library knows only its minor version; the program is told the rest when it is linked.
	if build, found := debug.ReadBuildInfo(); found {
		for _, module := range build.Deps {
			if module.Path == "helm.sh/helm/v4" {
				common.DefaultCapabilities.HelmVersion.Version = module.Version
			}
		}
	}
	guest.Serve(template)
}

func main() {}

func template(arguments *arguments) ([]byte, error) {
	root, err := guest.RootFolder(arguments.Path)
	if err != nil {
		return nil, err
	}
	values, err := arguments.values(root)
	if err != nil {
		return nil, err
	}
	loaded, err := loadFolder(root)
	if err != nil {
		return nil, err
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", loaded.Name())
	}
	if err := addMissingDependencies(loaded, root); err != nil {
		return nil, err
	}
	output, err := arguments.install(loaded, values)
	return output, withoutValues(err, loaded, values)
}

func (a *arguments) values(root string) (map[string]any, error) {
	if a.Operator != nil {
		return a.Operator.values(a.Variables)
	}
	return a.merge(root)
}

func (a *arguments) install(loaded *chart.Chart, values map[string]any) ([]byte, error) {
	release, err := a.prepare(loaded, values)
	if err != nil {
		return nil, err
	}
	if a.Cluster != nil {
		return release.over(a.Cluster)
	}
	manifest, err := release.render(nil, nil)
	if err != nil {
		return nil, err
	}
	if a.Output.YAML {
		return manifest.asYAML(), nil
	}
	return manifest.asJSON()
}

// installation is a chart with its values, ready to be rendered any number of times.
type installation struct {
	arguments    *arguments
	chart        *chart.Chart
	values       map[string]any
	options      common.ReleaseOptions
	capabilities *common.Capabilities
	isValidated  bool
}

func (a *arguments) prepare(loaded *chart.Chart, values map[string]any) (*installation, error) {
	options := common.ReleaseOptions{
		Name:      cmp.Or(a.ReleaseName, "release-name"),
		Namespace: cmp.Or(a.Namespace, "default"),
		Revision:  1,
		IsInstall: true,
	}
	if a.Operator != nil {
		options.Revision = max(a.Operator.Revision, 1)
		options.IsInstall, options.IsUpgrade = options.Revision == 1, options.Revision > 1
		addStatusFile(loaded)
		visit(loaded, dropRemoteSchemas)
	}
	if err := chartutil.ValidateReleaseName(options.Name); err != nil {
		return nil, fmt.Errorf("releaseName %q: %w", options.Name, err)
	}
	capabilities, err := a.capabilities()
	if err != nil {
		return nil, err
	}
	wanted := loaded.Metadata.KubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return nil, fmt.Errorf("Chart.yaml requires kubeVersion %s, but Kubernetes is %s", wanted, capabilities.KubeVersion.Version)
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, fmt.Errorf("dependencies: %w", err)
	}
	return &installation{a, loaded, values, options, capabilities, a.SkipSchemaValidation}, nil
}

// render starts from a new copy of the values each time, since templates may change them.
func (i *installation) render(functions map[string]any, moreAPIs []string) (*manifest, error) {
	capabilities := i.capabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, moreAPIs)
	context, err := commonutil.ToRenderValuesWithSchemaValidation(i.chart, i.values, i.options, capabilities, i.isValidated)
	if err != nil {
		return nil, err
	}
	i.isValidated = true
	files, err := engine.Engine{CustomTemplateFuncs: functions}.Render(i.chart, context)
	if err != nil {
		return nil, err
	}
	return i.arguments.arrange(i.chart, files)
}

func (a *arguments) capabilities() (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, a.APIVersions)
	if a.Operator != nil {
		// An installation has only what the cluster serves, and none of the removed APIs that Helm knows.
		capabilities.APIVersions = a.APIVersions
	}
	if a.KubeVersion != "" {
		version, err := common.ParseKubeVersion(a.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("kubeVersion: %w", err)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}
