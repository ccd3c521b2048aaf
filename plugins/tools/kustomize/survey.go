package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"wasmop.dev/tools/guest"
)

// survey visits every kustomization before the build. Kustomize would run git for a remote base,
// so each one is asked of the plugin and then rewritten as a path to its mount.
type survey struct {
	root    string
	options buildOptions
	// The namespace that each visited folder inherits for its charts.
	visited map[string]string
	// The folders that have a chart whose namespace is inherited, or lead to one.
	inheriting map[string]bool
	// Kustomizations that differ from their files, by real path.
	rewritten map[string][]byte
	// The repositories in use, by mount.
	remotes      map[string]remote
	needs        guest.Needs
	hasOwnSchema bool
}

func surveyFrom(root string, edits *edits, options buildOptions) (*survey, error) {
	s := &survey{
		root:       root,
		options:    options,
		visited:    map[string]string{},
		inheriting: map[string]bool{},
		rewritten:  map[string][]byte{},
		remotes:    map[string]remote{},
	}
	if options.HelmTemplate != nil {
		if err := s.templateRoot(options.HelmTemplate, edits.Variables); err != nil {
			return nil, fmt.Errorf("helmTemplate: %w", err)
		}
	}
	if err := s.visit(root, "", edits); err != nil {
		return nil, err
	}
	return s, s.needs.Err()
}

// visit takes a real path. A cycle or a missing kustomization is left for Kustomize to report.
func (s *survey) visit(folder, namespace string, edits *edits) error {
	if earlier, isVisited := s.visited[folder]; isVisited {
		if earlier != namespace && s.inheriting[folder] {
			return fmt.Errorf("the helmCharts of %s are used in two namespaces, which is not supported; build each on its own", folder)
		}
		return nil
	}
	s.visited[folder] = namespace
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := path.Join(folder, name)
		if kind := guest.KindOf(file); kind == guest.Absent || kind == guest.Directory {
			continue
		}
		file, err := guest.RealPath(file)
		if err != nil {
			return err
		}
		if err := s.visitFile(folder, file, namespace, edits); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (s *survey) visitFile(folder, file, namespace string, edits *edits) error {
	content, err := guest.Read(file)
	if err != nil {
		return err
	}
	var k types.Kustomization
	if err := k.Unmarshal(content); err != nil {
		return err
	}
	k.FixKustomization()
	changed := false
	if edits != nil {
		if changed, err = edits.apply(&k, folder); err != nil {
			return err
		}
	}
	namespace = cmp.Or(k.Namespace, namespace)
	if err := checkLiterals(&k); err != nil {
		return err
	}
	s.hasOwnSchema = s.hasOwnSchema || len(k.OpenAPI) > 0

	for _, entries := range [][]string{k.Resources, k.Components, k.Generators, k.Transformers, k.Validators} {
		for i, entry := range entries {
			if entries[i], err = s.follow(folder, namespace, entry); err != nil {
				return err
			}
			changed = changed || entries[i] != entry
		}
	}
	for _, chart := range k.HelmCharts {
		s.inheriting[folder] = s.inheriting[folder] || chart.Namespace == ""
	}
	s.inheriting[folder] = s.inheriting[folder] && k.Namespace == ""
	if len(k.HelmCharts) > 0 {
		if err := s.inflateCharts(&k, folder, namespace); err != nil {
			return err
		}
		changed = true
	}
	if changed {
		s.rewritten[file], err = json.Marshal(k)
	}
	return err
}

// follow visits what an entry names, if that is a folder, and gives the entry that Kustomize gets.
func (s *survey) follow(folder, namespace, entry string) (string, error) {
	isInline := strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{")
	if isInline || path.IsAbs(entry) {
		return entry, nil
	}
	if isFileURL(entry) {
		s.needs.Require(fileNeed(entry))
		return entry, nil
	}
	target, err := guest.Join(folder, entry)
	if err != nil {
		return "", err
	}
	if _, isRendered := s.rewritten[target]; isRendered {
		return entry, nil
	}
	if remote, inside, isRemote := parseRemote(entry); isRemote && guest.KindOf(target) != guest.File {
		need := remote.need()
		if !s.needs.Require(need) {
			return entry, nil
		}
		s.remotes[need.Mount()] = remote
		target = path.Join(need.Mount(), inside)
		if guest.KindOf(target) != guest.Directory {
			return "", fmt.Errorf("%s has no folder %s at %s", withoutPassword(need.URL), inside, need.Revision)
		}
		entry = strings.Repeat("../", strings.Count(folder, "/")) + target[1:]
	}
	if guest.KindOf(target) == guest.File {
		return entry, nil
	}
	if target, err = guest.RealPath(target); err != nil {
		return "", err
	}
	err = s.visit(target, namespace, nil)
	s.inheriting[folder] = s.inheriting[folder] || s.inheriting[target]
	return entry, err
}
