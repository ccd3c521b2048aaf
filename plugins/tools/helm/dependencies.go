package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"wasmop.dev/tools/guest"
)

var errStaleLock = errors.New("the lock file is out of sync with the chart's dependencies; run `helm dependency update` and commit it")

// addMissingDependencies adds what the chart declares but does not hold. As in Helm, only the top
// chart's dependencies are looked for.
func addMissingDependencies(parent *chart.Chart, folder string) error {
	held := map[string]bool{}
	for _, subchart := range parent.Dependencies() {
		held[subchart.Name()] = true
	}
	if !slices.ContainsFunc(parent.Metadata.Dependencies, func(d *chart.Dependency) bool { return !held[d.Name] }) {
		return nil
	}
	wanted, err := lockedDependencies(parent)
	if err != nil {
		return err
	}
	var needs guest.Needs
	for _, dependency := range wanted {
		if held[dependency.Name] {
			continue
		}
		subchart, err := find(dependency, folder, &needs)
		if err != nil {
			return fmt.Errorf("dependency %s: %w", dependency.Name, err)
		}
		// Aliases of one chart share it.
		isSame := func(other *chart.Chart) bool {
			return other.Name() == subchart.Name() && other.Metadata.Version == subchart.Metadata.Version
		}
		if subchart != nil && !slices.ContainsFunc(parent.Dependencies(), isSame) {
			parent.AddDependency(subchart)
		}
	}
	return needs.Err()
}

func lockedDependencies(parent *chart.Chart) ([]*chart.Dependency, error) {
	declared, lock := parent.Metadata.Dependencies, parent.Lock
	if lock == nil {
		return declared, nil
	}
	sameName := func(a, b *chart.Dependency) bool { return b != nil && a.Name == b.Name }
	if !slices.EqualFunc(declared, lock.Dependencies, sameName) {
		return nil, errStaleLock
	}
	// Helm hashes the URLs behind repository aliases, and only the lock knows them.
	resolved := make([]chart.Dependency, len(declared))
	for i, dependency := range declared {
		resolved[i] = *dependency
		if _, isAlias := repositoryAlias(dependency.Repository); isAlias {
			resolved[i].Repository = lock.Dependencies[i].Repository
		}
	}
	helm3 := []any{resolved, lock.Dependencies}
	helm2 := map[string]any{"dependencies": declared}
	if lock.Digest != digest(helm3) && (parent.Metadata.APIVersion != chart.APIVersionV1 || lock.Digest != digest(helm2)) {
		return nil, errStaleLock
	}
	return lock.Dependencies, nil
}

func digest(dependencies any) string {
	// What was read from JSON can be written as JSON.
	text, _ := json.Marshal(dependencies)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

func repositoryAlias(repository string) (name string, isAlias bool) {
	if name, isAlias = strings.CutPrefix(repository, "alias:"); isAlias {
		return name, true
	}
	return strings.CutPrefix(repository, "@")
}

// find gives no chart and no error if the plugin must mount it first.
func find(dependency *chart.Dependency, folder string, needs *guest.Needs) (*chart.Chart, error) {
	repository, version := dependency.Repository, cmp.Or(dependency.Version, "*")
	if repository == "" {
		return nil, errors.New("it is not in charts/ and has no repository")
	}
	if relative, isLocal := strings.CutPrefix(repository, "file://"); isLocal {
		return findLocal(folder, relative, version)
	}
	if name, isAlias := repositoryAlias(repository); isAlias {
		repository = "@" + name
	}
	need := guest.Need{Kind: "chart", URL: repository, Chart: dependency.Name, Revision: version}
	if !needs.Require(need) {
		return nil, nil
	}
	return loadPackage(need.Mount())
}

func findLocal(folder, relative, version string) (*chart.Chart, error) {
	if path.IsAbs(relative) {
		return nil, fmt.Errorf("file://%s is absolute; give a path from the chart, such as file://../base", relative)
	}
	target, err := guest.Join(folder, relative)
	if err != nil {
		return nil, err
	}
	subchart, err := loadFolder(target)
	if err == nil && !chartutil.IsCompatibleRange(version, subchart.Metadata.Version) {
		return nil, fmt.Errorf("%s has version %s, which does not match %s", target, subchart.Metadata.Version, version)
	}
	return subchart, err
}
