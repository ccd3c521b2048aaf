package schema

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

func check[T any](t *testing.T, want string) {
	t.Helper()
	schema, err := Of(reflect.TypeFor[T](), "spec")
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(schema)
	var got, wanted any
	json.Unmarshal(text, &got)
	if err := json.Unmarshal([]byte(strings.ReplaceAll(want, "OPEN", `"`+anything+`": true`)), &wanted); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s has the schema %s", reflect.TypeFor[T](), text)
	}
}

// These two declare themselves as metav1.Time and resource.Quantity do.
type moment struct{ time.Time }

func (moment) OpenAPISchemaType() []string { return []string{"string"} }
func (moment) OpenAPISchemaFormat() string { return "date-time" }

type quantity struct{ moment }

func (quantity) OpenAPIV3OneOfTypes() []string { return []string{"string", "number"} }

func TestEachTypeHasTheSchemaOfItsJSON(t *testing.T) {
	check[*bool](t, `{"type": "boolean"}`)
	check[float32](t, `{"type": "number"}`)
	check[int](t, `{"type": "integer", "format": "int64"}`)
	check[int8](t, `{"type": "integer", "format": "int32", "minimum": -128, "maximum": 127}`)
	check[uint16](t, `{"type": "integer", "format": "int64", "minimum": 0, "maximum": 65535}`)
	check[[]byte](t, `{"type": "string", "format": "byte"}`)
	check[[]any](t, `{"type": "array", "items": {OPEN}}`)
	check[map[string]string](t, `{"type": "object", "additionalProperties": {"type": "string"}}`)
	check[map[string]any](t, `{"type": "object", OPEN}`)
	check[json.RawMessage](t, `{OPEN}`)
	check[time.Time](t, `{"type": "string", "format": "date-time"}`)
	check[netip.Addr](t, `{"type": "string"}`)
	check[moment](t, `{"type": "string", "format": "date-time"}`)
	check[quantity](t, `{"x-kubernetes-int-or-string": true}`)
}

func TestAFieldIsRequiredUnlessItCanBeLeftOut(t *testing.T) {
	type spec struct {
		Plain     bool
		Pointer   *bool `json:"pointer"`
		Empty     bool  `json:"empty,omitempty"`
		Zero      bool  `json:",omitzero"`
		Defaulted bool  `json:"defaulted" default:"false"`
		Quoted    int   `json:"quoted,string"`
		Skipped   bool  `json:"-"`
		hidden    bool
	}
	check[spec](t, `{"type": "object", "required": ["Plain", "quoted"], "properties": {
		"Plain": {"type": "boolean"}, "pointer": {"type": "boolean"}, "empty": {"type": "boolean"}, "Zero": {"type": "boolean"},
		"defaulted": {"type": "boolean", "default": false}, "quoted": {"type": "string"}}}`)
}

func TestEmbeddedFieldsAreInlinedAndMayBeShadowed(t *testing.T) {
	type inner struct{ A, B bool }
	type Extra struct{ C bool }
	type spec struct {
		inner `json:",inline"`
		*Extra
		B *string
	}
	check[spec](t, `{"type": "object", "required": ["A"], "properties": {
		"A": {"type": "boolean"}, "B": {"type": "string"}, "C": {"type": "boolean"}}}`)
}

func TestATypeThatHoldsItselfIsLeftOpen(t *testing.T) {
	type node struct {
		Next *node
	}
	check[node](t, `{"type": "object", "properties": {"Next": {OPEN}}}`)
}

func TestTagsAddToTheSchema(t *testing.T) {
	type spec struct {
		Tier  string   `default:"1" enum:"1, large" description:"Größe." rule:"self == oldSelf"`
		Names []string `default:"[\"a\"]" enum:"a,b" maxItems:"2"`
		Share *float64 `minimum:"0.5" enum:"0.5,1"`
	}
	check[spec](t, `{"type": "object", "properties": {
		"Tier": {"type": "string", "default": "1", "enum": ["1", "large"], "description": "Größe.",
			"x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
		"Names": {"type": "array", "default": ["a"], "maxItems": 2, "items": {"type": "string", "enum": ["a", "b"]}},
		"Share": {"type": "number", "minimum": 0.5, "enum": [0.5, 1]}}}`)
}

func TestAWrongTypeOrTagIsRefusedByItsField(t *testing.T) {
	for want, value := range map[string]any{
		"spec.A[].B: a func() has no JSON form": struct{ A []struct{ B func() } }{},
		`spec.A: the tag minimum:"x" must be`: struct {
			A int `minimum:"x"`
		}{},
		`spec.A: the tag default:"one" must be`: struct {
			A int `default:"one"`
		}{},
	} {
		if _, err := Of(reflect.TypeOf(value), "spec"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
