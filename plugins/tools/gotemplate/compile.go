package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
)

// renderer gives a JSON value for a parameter set.
type renderer = func(parameters map[string]any) (any, error)

type textRenderer = func(parameters map[string]any) (string, error)

// compiler parses each string of a job once, however many parameter sets it has.
type compiler struct {
	job     string
	options []string
}

// text names its template after its place in the tree, which is what errors show.
func (c compiler) text(source, place string) (textRenderer, error) {
	if !strings.Contains(source, "{{") {
		return func(map[string]any) (string, error) { return source, nil }, nil
	}
	parsed, err := template.New(cmp.Or(place, c.job)).Funcs(functions).Option(c.options...).Parse(source)
	return func(parameters map[string]any) (string, error) {
		var text strings.Builder
		err := parsed.Execute(&text, parameters)
		return text.String(), err
	}, err
}

func (c compiler) tree(value any, place string) (renderer, error) {
	switch value := value.(type) {
	case string:
		render, err := c.text(value, place)
		return func(parameters map[string]any) (any, error) { return render(parameters) }, err
	case []any:
		return c.array(value, place)
	case map[string]any:
		return c.object(value, place)
	}
	return func(map[string]any) (any, error) { return value, nil }, nil
}

func (c compiler) array(array []any, place string) (_ renderer, err error) {
	items := make([]renderer, len(array))
	for i, item := range array {
		if items[i], err = c.tree(item, fmt.Sprintf("%s/%d", place, i)); err != nil {
			return nil, err
		}
	}
	return func(parameters map[string]any) (_ any, err error) {
		result := make([]any, len(items))
		for i, render := range items {
			if result[i], err = render(parameters); err != nil {
				return nil, err
			}
		}
		return result, nil
	}, nil
}

func (c compiler) object(object map[string]any, place string) (_ renderer, err error) {
	// Sorted, so that the same input always gives the same error.
	names := slices.Sorted(maps.Keys(object))
	keys, values := make([]textRenderer, len(names)), make([]renderer, len(names))
	for i, name := range names {
		if keys[i], err = c.text(name, place+"/"+name); err != nil {
			return nil, err
		}
		if values[i], err = c.tree(object[name], place+"/"+name); err != nil {
			return nil, err
		}
	}
	return func(parameters map[string]any) (any, error) {
		result := make(map[string]any, len(names))
		for i := range names {
			key, err := keys[i](parameters)
			if err != nil {
				return nil, err
			}
			if result[key], err = values[i](parameters); err != nil {
				return nil, err
			}
		}
		return result, nil
	}, nil
}
