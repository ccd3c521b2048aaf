package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"wasmop.dev/tools/guest"
)

// valueSources are the arguments that override a chart's values, weakest first.
type valueSources struct {
	ValueFiles   []string         `json:"valueFiles"`
	Values       string           `json:"values"`
	ValuesObject *json.RawMessage `json:"valuesObject"`
	Parameters   []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`

	IgnoreMissingValueFiles bool              `json:"ignoreMissingValueFiles"`
	Refs                    map[string]string `json:"refs"`
	Variables               guest.Variables   `json:"variables"`
}

// merge gives the values for the chart in a folder.
func (s *valueSources) merge(folder string) (map[string]any, error) {
	values := map[string]any{}
	layer := func(name string, content []byte) error {
		stronger, err := loader.LoadValues(bytes.NewReader(content))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		values = loader.MergeMaps(values, stronger)
		return nil
	}

	files, err := s.valueFiles(folder)
	if err != nil {
		return nil, fmt.Errorf("valueFiles: %w", err)
	}
	for _, file := range files {
		content, err := guest.Read(file)
		if err != nil {
			return nil, fmt.Errorf("valueFiles: %w", err)
		}
		if err := layer(file, content); err != nil {
			return nil, err
		}
	}
	if s.ValuesObject != nil {
		err = layer("valuesObject", *s.ValuesObject)
	} else {
		err = layer("values", []byte(s.Values))
	}
	if err != nil {
		return nil, err
	}
	return values, s.setParameters(values, folder)
}

func (s *valueSources) setParameters(values map[string]any, folder string) error {
	// Helm takes every --set before any --set-string.
	for _, asString := range []bool{false, true} {
		parse := strvals.ParseInto
		if asString {
			parse = strvals.ParseIntoString
		}
		for _, parameter := range s.Parameters {
			if parameter.ForceString != asString {
				continue
			}
			if err := parse(parameter.Name+"="+escapeCommas(s.Variables.Expand(parameter.Value)), values); err != nil {
				return fmt.Errorf("parameters: %s: %w", parameter.Name, err)
			}
		}
	}
	for _, parameter := range s.FileParameters {
		read := func([]rune) (any, error) {
			file, err := s.locate(folder, parameter.Path)
			if err != nil {
				return nil, err
			}
			content, err := guest.Read(file)
			return string(content), err
		}
		if err := strvals.ParseIntoFile(parameter.Name+"=file", values, read); err != nil {
			return fmt.Errorf("fileParameters: %s: %w", parameter.Name, err)
		}
	}
	return nil
}

var comma = regexp.MustCompile(`\\?,`)

// escapeCommas keeps Helm from reading a comma as the start of another assignment.
func escapeCommas(value string) string {
	if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); isList {
		return value
	}
	return comma.ReplaceAllLiteralString(value, `\,`)
}

// valueFiles gives absolute paths, in order. A glob leaves out what is already listed or is named
// outright, so that `*.yaml` followed by `prod.yaml` reads the latter once and last.
func (s *valueSources) valueFiles(folder string) (files []string, err error) {
	located := make([]string, len(s.ValueFiles))
	for i, entry := range s.ValueFiles {
		if located[i], err = s.locate(folder, entry); err != nil {
			return nil, err
		}
	}
	for _, pattern := range located {
		matches, err := match(pattern)
		if errors.Is(err, fs.ErrNotExist) && s.IgnoreMissingValueFiles {
			continue
		}
		if err != nil {
			return nil, err
		}
		for _, file := range matches {
			if file == pattern || !slices.Contains(located, file) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

func match(pattern string) ([]string, error) {
	if kind := guest.KindOf(pattern); kind != guest.Absent || !strings.ContainsAny(pattern, "*?[{") {
		return []string{pattern}, kind.Unusable(pattern)
	}
	base, rest := doublestar.SplitPattern(pattern)
	matches, err := doublestar.Glob(guest.Folder(base), rest, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("%s matches nothing: %w", pattern, fs.ErrNotExist)
	}
	for i, name := range matches {
		matches[i] = path.Join(base, name)
	}
	slices.Sort(matches)
	return matches, nil
}

// locate turns a path as the user wrote it into an absolute one.
func (s *valueSources) locate(folder, entry string) (string, error) {
	if strings.Contains(entry, "://") {
		return "", errors.New("a file cannot be fetched by URL; commit a copy")
	}
	first, rest, _ := strings.Cut(entry, "/")
	if name, isVariable := strings.CutPrefix(first, "$"); isVariable {
		if mount, isRef := s.Refs[name]; isRef {
			if !path.IsAbs(mount) {
				return "", fmt.Errorf("refs.%s is %q; give the absolute path of a mount", name, mount)
			}
			return guest.Join(path.Clean(mount), s.Variables.Expand(rest))
		}
		if s.Variables.Expand(first) == "" {
			return "", fmt.Errorf("%s: no source has `ref: %s`", entry, name)
		}
	}
	entry = s.Variables.Expand(entry)
	if path.IsAbs(entry) {
		folder = guest.MountOf(folder)
	}
	return guest.Join(folder, entry)
}
