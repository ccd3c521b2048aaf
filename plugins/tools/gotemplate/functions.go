package main

import (
	"errors"
	"regexp"
	"strings"
	"text/template"
	_ "time/tzdata" // For dateInZone.

	"github.com/Masterminds/sprig/v3"
	"github.com/gosimple/slug"
	"sigs.k8s.io/yaml"
)

// functions are those of Argo CD's ApplicationSet controller.
var functions = func() template.FuncMap {
	all := sprig.TxtFuncMap()
	delete(all, "env")
	delete(all, "expandenv")
	delete(all, "getHostByName")
	all["normalize"] = normalize
	all["slugify"] = slugify
	all["toYaml"] = toYAML
	all["fromYaml"] = func(text string) (map[string]any, error) { return fromYAML(text, map[string]any{}) }
	all["fromYamlArray"] = func(text string) ([]any, error) { return fromYAML(text, []any{}) }
	return all
}()

const maxDNSName = 253

var notInDNSName = regexp.MustCompile(`[^a-z0-9.-]`)

func normalize(name string) string {
	name = notInDNSName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(name[:min(len(name), maxDNSName)], ".-")
}

// slugify takes [length [cutAtWord]] name. The name is last so that it can be piped in.
func slugify(arguments ...any) (string, error) {
	length, cutAtWord, name := 50, true, ""
	for i, argument := range arguments {
		fits := false
		switch i {
		case len(arguments) - 1:
			name, fits = argument.(string)
		case 0:
			length, fits = argument.(int)
		case 1:
			cutAtWord, fits = argument.(bool)
		}
		if !fits || length < 0 {
			return "", errors.New("expected an optional length, an optional true or false, and a string")
		}
	}
	slug.MaxLength, slug.EnableSmartTruncate = length, cutAtWord
	return slug.Make(normalize(name)), nil
}

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

func fromYAML[T any](text string, value T) (T, error) {
	err := yaml.Unmarshal([]byte(text), &value)
	return value, err
}
