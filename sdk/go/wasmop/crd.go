package wasmop

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"wasmop.dev/sdk/internal/schema"
)

// CRD adjusts the CustomResourceDefinition of a plugin's own kind.
type CRD struct {
	// Plural is needed where the English rules for a regular noun give the wrong one.
	Plural        string
	ShortNames    []string
	ClusterScoped bool
	// Columns are added to `kubectl get`.
	Columns []Column
	// Scale makes `kubectl scale` and autoscalers work.
	Scale Scale
}

// Column is a printer column, such as {Name: "Size", Type: "integer", JSONPath: ".spec.size"}.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	JSONPath string `json:"jsonPath"`
}

// Scale has the paths of the scale subresource, such as ".spec.size".
type Scale struct {
	SpecReplicasPath   string `json:"specReplicasPath"`
	StatusReplicasPath string `json:"statusReplicasPath"`
	LabelSelectorPath  string `json:"labelSelectorPath,omitzero"`
}

func (c CRD) manifest(apiVersion, kind string, writer StatusWriter, spec, status reflect.Type) (Map, error) {
	group, version, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		return nil, errors.New("a CRD needs an APIVersion such as example.com/v1; for a built-in kind, set Existing")
	}
	entry, err := c.version(version, writer, spec, status)
	if err != nil {
		return nil, err
	}
	plural, scope := cmp.Or(c.Plural, pluralOf(kind)), "Namespaced"
	if c.ClusterScoped {
		scope = "Cluster"
	}
	names := Map{"kind": kind, "plural": plural, "singular": strings.ToLower(kind)}
	if c.ShortNames != nil {
		names["shortNames"] = c.ShortNames
	}
	return Map{
		"apiVersion": "apiextensions.k8s.io/v1",
		"kind":       "CustomResourceDefinition",
		"metadata":   Map{"name": plural + "." + group},
		"spec":       Map{"group": group, "names": names, "scope": scope, "versions": []Map{entry}},
	}, nil
}

func (c CRD) version(name string, writer StatusWriter, spec, status reflect.Type) (Map, error) {
	root, err := rootSchema(writer, spec, status)
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(c.Columns)
	if writer == HostWrites {
		columns = append(columns, Column{"Status", "string", `.status.conditions[?(@.type=="Ready")].reason`})
	}
	subresources := Map{"status": Map{}}
	if c.Scale != (Scale{}) {
		subresources["scale"] = c.Scale
	}
	return Map{
		"name":                     name,
		"served":                   true,
		"storage":                  true,
		"subresources":             subresources,
		"additionalPrinterColumns": append(columns, Column{"Age", "date", ".metadata.creationTimestamp"}),
		"schema":                   Map{"openAPIV3Schema": root},
	}, nil
}

func rootSchema(writer StatusWriter, specType, statusType reflect.Type) (Map, error) {
	spec, specErr := schema.Of(specType, "spec")
	status, statusErr := schema.Of(statusType, "status")
	if err := errors.Join(specErr, statusErr); err != nil {
		return nil, err
	}
	status["type"] = "object"
	// A failure writes a status that has only the host's fields.
	delete(status, "required")
	if writer == HostWrites {
		addHostFields(status)
	}
	root := Map{"type": "object", "properties": Map{"spec": spec, "status": status}}
	if spec["required"] != nil {
		root["required"] = []string{"spec"}
	} else {
		// The defaults of its fields apply only if there is a spec.
		spec["default"] = Map{}
	}
	return root, nil
}

func addHostFields(status Map) {
	properties, _ := status["properties"].(Map)
	if properties == nil {
		// A map cannot have properties too, so its values go unchecked.
		delete(status, "additionalProperties")
		properties = Map{}
		status["properties"], status["x-kubernetes-preserve-unknown-fields"] = properties, true
	}
	text, generation := Map{"type": "string"}, Map{"type": "integer", "format": "int64"}
	properties["observedGeneration"] = generation
	properties["conditions"] = Map{
		"type":                       "array",
		"x-kubernetes-list-type":     "map",
		"x-kubernetes-list-map-keys": []string{"type"},
		"items": Map{"type": "object", "required": []string{"type", "status"}, "properties": Map{
			"type": text, "status": text, "reason": text, "message": text,
			"lastTransitionTime": Map{"type": "string", "format": "date-time"},
			"observedGeneration": generation,
		}},
	}
}

func pluralOf(kind string) string {
	singular := strings.ToLower(kind)
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(singular, ending) })
	}
	switch {
	case endsIn("y") && !endsIn("ay", "ey", "iy", "oy", "uy"):
		return strings.TrimSuffix(singular, "y") + "ies"
	case endsIn("s", "x", "z", "ch", "sh"):
		return singular + "es"
	}
	return singular + "s"
}
