package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"wasmop.dev/tools/guest"
)

// loadFolder loads a chart's source, less what its .helmignore names.
func loadFolder(folder string) (*chart.Chart, error) {
	rules := ignore.Empty()
	if file := path.Join(folder, ignore.HelmIgnore); guest.KindOf(file) != guest.Absent {
		content, err := guest.Read(file)
		if err != nil {
			return nil, err
		}
		if rules, err = ignore.Parse(bytes.NewReader(content)); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	rules.AddDefaults()
	return load(folder, rules)
}

// loadPackage loads an unpacked archive, to which Helm applies no .helmignore.
func loadPackage(folder string) (*chart.Chart, error) { return load(folder, ignore.Empty()) }

func load(folder string, rules *ignore.Rules) (*chart.Chart, error) {
	chartFile := path.Join(folder, "Chart.yaml")
	if err := guest.KindOf(chartFile).Unusable(chartFile); err != nil {
		return nil, err
	}
	files, err := readFiles(folder, rules)
	if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	if version := loaded.Metadata.APIVersion; version != chart.APIVersionV1 && version != chart.APIVersionV2 {
		return nil, fmt.Errorf("%s: apiVersion is %s; use v2", chartFile, version)
	}
	sortSubcharts(loaded)
	return loaded, nil
}

func readFiles(folder string, rules *ignore.Rules) (files []*archive.BufferedFile, err error) {
	var total int64
	err = fs.WalkDir(guest.Folder(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		ignored := rules.Ignore(name, info)
		if ignored && entry.IsDir() {
			return fs.SkipDir
		}
		if ignored || entry.IsDir() {
			return nil
		}
		file := path.Join(folder, name)
		content, err := guest.Read(file)
		if err != nil {
			return err
		}
		size := int64(len(content))
		if size > archive.MaxDecompressedFileSize {
			return tooLarge(file, archive.MaxDecompressedFileSize)
		}
		if total += size; total > archive.MaxDecompressedChartSize {
			return tooLarge(folder, archive.MaxDecompressedChartSize)
		}
		files = append(files, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(content, []byte("\uFEFF"))})
		return nil
	})
	return files, err
}

func tooLarge(path string, limit int64) error {
	return fmt.Errorf("%s is over Helm's limit of %d MiB; list what the chart does not use in .helmignore", path, limit>>20)
}

// Helm loads subcharts in a map's order, which would shuffle their CRDs from run to run.
func sortSubcharts(parent *chart.Chart) {
	slices.SortFunc(parent.Dependencies(), func(a, b *chart.Chart) int { return strings.Compare(a.Name(), b.Name()) })
	for _, subchart := range parent.Dependencies() {
		sortSubcharts(subchart)
	}
}
