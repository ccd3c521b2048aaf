package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"wasmop.dev/tools/guest"
)

// survey visits every kustomization before the build. Kustomize would run git for a remote base,
// so each one is asked of the plugin and then rewritten as a path to its mount.
type survey struct {
	root    string
	visited map[string]bool
	// Kustomizations that differ from their files, by real path.
	rewritten map[string][]byte
	// The repositories in use, by mount.
	remotes      map[string]remote
	needs        guest.Needs
	hasOwnSchema bool
}

func surveyFrom(root string, edits *edits) (*survey, error) {
	s := &survey{
		root:      root,
		visited:   map[string]bool{},
		rewritten: map[string][]byte{},
		remotes:   map[string]remote{},
	}
	if err := s.visit(root, edits); err != nil {
		return nil, err
	}
	return s, s.needs.Err()
}

// visit takes a real path. A cycle or a missing kustomization is left for Kustomize to report.
func (s *survey) visit(folder string, edits *edits) error {
	if s.visited[folder] {
		return nil
	}
	s.visited[folder] = true
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := path.Join(folder, name)
		if kind := guest.KindOf(file); kind == guest.Absent || kind == guest.Directory {
			continue
		}
		file, err := guest.RealPath(file)
		if err != nil {
			return err
		}
		if err := s.visitFile(folder, file, edits); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (s *survey) visitFile(folder, file string, edits *edits) error {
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
	if len(k.HelmCharts) > 0 {
		return errors.New("helmCharts is not supported; render the chart as a Helm source")
	}
	if err := checkLiterals(&k); err != nil {
		return err
	}
	s.hasOwnSchema = s.hasOwnSchema || len(k.OpenAPI) > 0

	for _, entries := range [][]string{k.Resources, k.Components, k.Generators, k.Transformers, k.Validators} {
		for i, entry := range entries {
			if entries[i], err = s.follow(folder, entry); err != nil {
				return err
			}
			changed = changed || entries[i] != entry
		}
	}
	if changed {
		s.rewritten[file], err = json.Marshal(k)
	}
	return err
}

// follow visits what an entry names, if that is a folder, and gives the entry that Kustomize gets.
func (s *survey) follow(folder, entry string) (string, error) {
	isInline := strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{")
	if isInline || path.IsAbs(entry) {
		return entry, nil
	}
	target, err := guest.Join(folder, entry)
	if err != nil {
		return "", err
	}
	if remote, inside, isRemote := parseRemote(entry); isRemote && guest.KindOf(target) != guest.File {
		if slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(inside)) {
			return "", fmt.Errorf("%s: %w", withoutPassword(entry), errRemoteFile)
		}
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
	return entry, s.visit(target, nil)
}
