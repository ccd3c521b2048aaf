package wasmop

import (
	"testing"

	"wasmop.dev/sdk/internal/wire"
)

func described[Spec, Status any](plugin Plugin[Spec, Status], target *wire.Kind, config string) wire.Result[wire.Description, string] {
	plugin.Name, plugin.APIVersion, plugin.Kind = "test", "example.com/v1", "Policy"
	plugin.Reconcile = func(*Context, *Parent[Spec, Status]) (*Response[Status], error) { return nil, nil }
	return guest[Spec, Status]{plugin}.Describe(target, wire.JSON(config))
}

type definition struct {
	Metadata Metadata
	Spec     struct {
		Scope    string
		Versions []struct {
			Name   string
			Schema struct {
				OpenAPIV3Schema struct {
					Required   []string
					Properties struct{ Spec, Status Map }
				}
			}
		}
	}
}

func crdOf(t *testing.T, result wire.Result[wire.Description, string]) (crd definition) {
	t.Helper()
	expect(t, result.Err, "")
	expect(t, JSON(result.Ok.CRDs[0]).Decode(&crd), nil)
	return crd
}

func TestTheCRDFollowsTheKindThatThePluginIsMappedTo(t *testing.T) {
	expect(t, crdOf(t, described(Plugin[spec, status]{}, nil, "")).Metadata.Name, "policies.example.com")

	result := described(Plugin[spec, status]{CRD: CRD{ClusterScoped: true}}, &wire.Kind{APIVersion: "b.io/v2", Kind: "Box"}, "")
	crd := crdOf(t, result)
	expect(t, []string{crd.Metadata.Name, crd.Spec.Versions[0].Name, crd.Spec.Scope}, []string{"boxes.b.io", "v2", "Cluster"})
	expect(t, string(result.Ok.Options), `{"for":{"apiVersion":"b.io/v2","kind":"Box"}}`)
}

func TestRegularNounsGetTheirEnglishPlural(t *testing.T) {
	expect(t, each([]string{"Hello", "Gateway", "Ingress", "Patch"}, pluralOf), []string{"hellos", "gateways", "ingresses", "patches"})
}

func TestTheSpecIsRequiredOnlyIfAFieldIsAndTheStatusNever(t *testing.T) {
	loose := crdOf(t, described(Plugin[spec, status]{}, nil, "")).Spec.Versions[0].Schema.OpenAPIV3Schema
	expect(t, []any{loose.Required, loose.Properties.Spec["default"], loose.Properties.Status["required"]}, []any{[]string(nil), Map{}, nil})
	strict := crdOf(t, described(Plugin[status, status]{}, nil, "")).Spec.Versions[0].Schema.OpenAPIV3Schema
	expect(t, []any{strict.Required, strict.Properties.Spec["default"]}, []any{[]string{"spec"}, nil})
}

func TestOnlyAStatusThatTheHostWritesHasItsConditions(t *testing.T) {
	for writer, want := range map[StatusWriter]bool{0: true, HostWrites: true, PluginWrites: false} {
		crd := crdOf(t, described(Plugin[spec, Map]{StatusWriter: writer}, nil, ""))
		properties, _ := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties.Status["properties"].(Map)
		expect(t, properties["conditions"] != nil, want)
	}
}

func TestAnExistingKindHasNoCRDAndNoStatusWriter(t *testing.T) {
	description := described(Plugin[Map, Map]{Existing: true}, &wire.Kind{APIVersion: "v1", Kind: "Namespace"}, "").Ok
	expect(t, []any{len(description.CRDs), description.StatusWriter}, []any{0, uint8(2)})
}

func TestAConfigThatDoesNotFitIsRefusedByKey(t *testing.T) {
	for config, want := range map[string]string{
		``:               "",
		`{"count": 1}`:   "",
		`{"count": "1"}`: "config.count: expected int, found string",
		`{"cuont": 1}`:   `config: unknown field "cuont"`,
	} {
		expect(t, described(Plugin[spec, status]{Config: status{}}, nil, config).Err, want)
	}
}

func TestAmendSeesTheConfig(t *testing.T) {
	description := described(Plugin[spec, status]{Amend: func(d *Description, config JSON) error {
		return config.Decode(&d.Permissions.HTTP)
	}}, nil, `["https://a/*"]`).Ok
	expect(t, string(description.Permissions), `{"http":["https://a/*"]}`)
}

func TestAnIncompletePluginSaysWhatItNeeds(t *testing.T) {
	expect(t, guest[spec, status]{}.Describe(nil, nil).Err, "a wasmop.Plugin needs Name, APIVersion, Kind and Reconcile")
}

func TestWebhooksAreDeclaredForTheKindBeingServed(t *testing.T) {
	allow := func(*Context, *Review[parent]) (Verdict, error) { return Verdict{}, nil }
	plugin := Plugin[spec, status]{Validate: allow, Versions: []Version[spec, status]{{Name: "v1"}}}
	target := &wire.Kind{APIVersion: "b.io/v2", Kind: "Box"}
	expect(t, string(described(plugin, target, "").Ok.Options), `{"for":{"apiVersion":"b.io/v2","kind":"Box"},`+
		`"admission":{"mutate":false,"validate":true,"operations":["CREATE","UPDATE"]},"converts":true}`)

	plugin.Webhooks, plugin.Versions = []Webhook{Mutating(allow).For("v1", "Pod").Operations(OnDelete)}, nil
	expect(t, string(described(plugin, target, "").Ok.Options), `{"for":{"apiVersion":"b.io/v2","kind":"Box"},`+
		`"admission":{"mutate":true,"validate":true,"kinds":[{"apiVersion":"b.io/v2","kind":"Box"},`+
		`{"apiVersion":"v1","kind":"Pod"}],"operations":["CREATE","UPDATE","DELETE"]}}`)
}

type readRecorder struct {
	wire.Host
	options []string
}

func (r *readRecorder) Get(_ wire.Kind, _, _ string, options wire.JSON) wire.Answer[*wire.JSON] {
	r.options = append(r.options, string(options))
	return wire.Refuse[*wire.JSON](wire.Denied, "no grant")
}

func TestOnlyAReadThatThePluginCanDoWithoutIsOptional(t *testing.T) {
	host := new(readRecorder)
	reader := Reader{host: host}
	found, err := reader.GetIfGranted("v1", "Secret", "a", new(Map))
	expect(t, []any{found, err}, []any{false, &Error{Denied, "no grant"}})
	reader.Get("v1", "Secret", "a", new(Map))
	expect(t, host.options, []string{`{"optional":true}`, `{}`})
}
