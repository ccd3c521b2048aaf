package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"wasmop.dev/tools/guest"
	"wasmop.dev/tools/helm/upgrade"
)

// manifest is a rendered chart, in the order that `helm template` prints it.
type manifest struct {
	objects, hooks []section
	// The NOTES.txt files by name, which it does not print.
	notes map[string]string
}

// section is YAML from one template or CRD file.
type section struct{ source, text string }

func (a *arguments) arrange(loaded *chart.Chart, files map[string]string) (*manifest, error) {
	m := manifest{notes: map[string]string{}}
	for name, text := range files {
		if strings.HasSuffix(name, "NOTES.txt") {
			m.notes[name] = text
			delete(files, name)
		}
	}
	hooks, objects, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	if !a.SkipCRDs {
		for _, crd := range loaded.CRDObjects() {
			m.objects = append(m.objects, section{crd.Filename, string(crd.File.Data)})
		}
	}
	for _, object := range objects {
		m.objects = append(m.objects, section{object.Name, object.Content})
	}
	for _, hook := range hooks {
		if !a.SkipTests || !slices.Contains(hook.Events, release.HookTest) {
			m.hooks = append(m.hooks, section{hook.Path, hook.Manifest})
		}
	}
	return &m, nil
}

func (m *manifest) asYAML() []byte {
	stream := func(sections []section) (text []byte) {
		for _, section := range sections {
			text = fmt.Appendf(text, "---\n# Source: %s\n%s\n", section.source, section.text)
		}
		return text
	}
	return slices.Concat(bytes.TrimSpace(stream(m.objects)), []byte("\n"), stream(m.hooks))
}

func (m *manifest) asJSON() ([]byte, error) {
	var objects [][]byte
	for _, section := range slices.Concat(m.objects, m.hooks) {
		var err error
		if objects, err = appendDocuments(objects, section.text); err != nil {
			return nil, fmt.Errorf("%s: %w", section.source, err)
		}
	}
	return guest.Array(objects), nil
}

// asObjects can note on each object which file it is from.
func (m *manifest) asObjects(withSources bool) (objects []upgrade.Object, err error) {
	for _, section := range slices.Concat(m.objects, m.hooks) {
		documents, err := appendDocuments(nil, section.text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", section.source, err)
		}
		for _, document := range documents {
			var object upgrade.Object
			if err := json.Unmarshal(document, &object); err != nil {
				return nil, err
			}
			if withSources {
				object.Annotate(sourceAnnotation, section.source)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func appendDocuments(objects [][]byte, text string) ([][]byte, error) {
	documents := yamlstream.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if document, err = yaml.YAMLToJSON(document); err != nil {
			return nil, err
		}
		if objects, err = appendFlattened(objects, document); err != nil {
			return nil, err
		}
	}
}

func appendFlattened(objects [][]byte, document []byte) ([][]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(document, &fields) != nil {
		return nil, errors.New("a document is not a Kubernetes object")
	}
	if len(fields) == 0 {
		return objects, nil
	}
	var items []json.RawMessage
	if !bytes.HasSuffix(fields["kind"], []byte(`List"`)) || json.Unmarshal(fields["items"], &items) != nil {
		return append(objects, document), nil
	}
	for _, item := range items {
		var err error
		if objects, err = appendFlattened(objects, item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
