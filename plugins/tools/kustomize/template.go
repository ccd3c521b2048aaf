package main

import (
	"encoding/json"
	"errors"
	"path"
	"strings"

	"wasmop.dev/tools/guest"
)

// helmTemplate stands for `helm template . > FILE` before the build, in a folder that is also a chart.
type helmTemplate struct {
	File        string   `json:"file"`
	ReleaseName string   `json:"releaseName"`
	Namespace   string   `json:"namespace"`
	KubeVersion string   `json:"kubeVersion"`
	ValueFiles  []string `json:"valueFiles"`
	IncludeCRDs bool     `json:"includeCrds"`
}

func (s *survey) templateRoot(template *helmTemplate, variables guest.Variables) error {
	if template.File == "" || strings.Contains(template.File, "/") {
		return errors.New("file must be a name without a folder, such as all.yaml")
	}
	values := []string{}
	for _, name := range template.ValueFiles {
		content, err := s.load(s.root, variables.Expand(name))
		if err != nil {
			return err
		}
		values = append(values, string(content))
	}
	rendered, err := s.rendered(values, map[string]any{
		"path":        s.root,
		"releaseName": variables.Expand(template.ReleaseName),
		"namespace":   variables.Expand(template.Namespace),
		"kubeVersion": variables.Expand(template.KubeVersion),
		"skipCrds":    !template.IncludeCRDs,
	})
	s.rewritten[path.Join(s.root, template.File)] = rendered
	return err
}

// rendered gives what the helm tool prints, once the plugin has run it.
func (s *survey) rendered(values []string, arguments map[string]any) ([]byte, error) {
	template, err := json.Marshal(map[string]any{"values": values, "arguments": arguments})
	if err != nil {
		return nil, err
	}
	need := guest.Need{Kind: "helm", Template: guest.JSON(template)}
	if !s.needs.Require(need) {
		return nil, s.needs
	}
	return guest.Read(need.Mount())
}
