// The gotemplate tool: text/template and Sprig over JSON trees. docs/tools.md has its arguments.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"wasmop.dev/tools/guest"
)

type arguments struct {
	Options    []string `json:"options"`
	StringMaps []string `json:"stringMaps"`
	Jobs       []job    `json:"jobs"`
}

type job struct {
	Name       string           `json:"name"`
	Template   json.RawMessage  `json:"template"`
	Parameters []map[string]any `json:"parameters"`
	ParseYAML  bool             `json:"parseYaml"`
}

var knownOptions = []string{"missingkey=error", "missingkey=zero", "missingkey=invalid", "missingkey=default"}

func init() { guest.Serve(renderAll) }

func main() {}

func renderAll(arguments *arguments) ([]byte, error) {
	for _, option := range arguments.Options {
		if !slices.Contains(knownOptions, option) {
			return nil, fmt.Errorf("unknown template option %q; use one of %s", option, strings.Join(knownOptions, ", "))
		}
	}
	results := make([][]any, len(arguments.Jobs))
	for i, job := range arguments.Jobs {
		name := cmp.Or(job.Name, fmt.Sprintf("job %d", i+1))
		render, err := job.compile(name, arguments.Options)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		results[i] = make([]any, len(job.Parameters))
		for j, parameters := range job.Parameters {
			for _, pointer := range arguments.StringMaps {
				makeStringMap(parameters, pointer)
			}
			if results[i][j], err = render(parameters); err != nil {
				return nil, fmt.Errorf("%s, parameter set %d: %w", name, j+1, err)
			}
		}
	}
	return json.Marshal(results)
}

func (j *job) compile(name string, options []string) (renderer, error) {
	if len(j.Template) == 0 {
		return nil, errors.New("it has no template")
	}
	// Numbers in a template are copied, so they must not pass through floats.
	var tree any
	decoder := json.NewDecoder(strings.NewReader(string(j.Template)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	compiler := compiler{name, options}
	if !j.ParseYAML {
		return compiler.tree(tree, "")
	}
	source, isText := tree.(string)
	if !isText {
		return nil, errors.New("with parseYaml the template must be a string")
	}
	render, err := compiler.text(source, "")
	return func(parameters map[string]any) (any, error) {
		text, err := render(parameters)
		if err != nil {
			return nil, err
		}
		parsed, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the result is not YAML: %w", err)
		}
		return json.RawMessage(parsed), nil
	}, err
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// makeStringMap retypes the object at a JSON pointer, if there is one and it holds only strings.
// The segment `*` is every item of an array.
func makeStringMap(value any, pointer string) {
	key, rest, isNested := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	if items, isArray := value.([]any); isArray && key == "*" {
		for _, item := range items {
			makeStringMap(item, rest)
		}
		return
	}
	parent, _ := value.(map[string]any)
	key = unescapePointer.Replace(key)
	if isNested {
		makeStringMap(parent[key], rest)
		return
	}
	object, isObject := parent[key].(map[string]any)
	if !isObject {
		return
	}
	typed := make(map[string]string, len(object))
	for name, value := range object {
		text, isText := value.(string)
		if !isText {
			return
		}
		typed[name] = text
	}
	parent[key] = typed
}
