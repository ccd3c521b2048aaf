package wasmoptest_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmoptest"
)

type poolSpec struct {
	Size  int        `json:"size"`
	Tier  *string    `json:"tier"`
	Extra wasmop.Map `json:"extra"`
}

type oldPoolSpec struct {
	Replicas int        `json:"replicas"`
	Extra    wasmop.Map `json:"extra"`
}

type (
	poolStatus    struct{ Ready int }
	oldPoolStatus struct{ Up int }
	pool          = wasmop.Parent[poolSpec, poolStatus]
)

type container struct {
	Name string   `json:"name"`
	Args []string `json:"args"`
}

type somePod struct {
	Spec struct {
		Containers []container `json:"containers"`
	} `json:"spec"`
}

func plainPools() wasmop.Plugin[poolSpec, poolStatus] {
	return wasmop.Plugin[poolSpec, poolStatus]{
		Name: "pools", APIVersion: "a.io/v1", Kind: "Pool",
		Reconcile: func(ctx *wasmop.Context, _ *pool) (*wasmop.Response[poolStatus], error) {
			entries, err := ctx.Packed().Entries("", false)
			return &wasmop.Response[poolStatus]{Status: &poolStatus{len(entries)}}, err
		},
	}
}

func pools() wasmop.Plugin[poolSpec, poolStatus] {
	plugin := plainPools()
	plugin.Mutate = func(_ *wasmop.Context, review *wasmop.Review[pool]) (wasmop.Verdict, error) {
		if review.Object.Spec.Tier == nil {
			review.Object.Spec.Tier = new("small")
		}
		return wasmop.Verdict{}, nil
	}
	plugin.Validate = func(_ *wasmop.Context, review *wasmop.Review[pool]) (verdict wasmop.Verdict, _ error) {
		if review.Old != nil && review.Old.Spec.Size > review.Object.Spec.Size {
			verdict = wasmop.Verdict{Refusal: "too small", Warnings: []string{fmt.Sprint(review.User.Username, " ", review.DryRun)}}
		}
		return verdict, nil
	}
	plugin.Webhooks = []wasmop.Webhook{
		wasmop.Validating(func(_ *wasmop.Context, review *wasmop.Review[pool]) (wasmop.Verdict, error) {
			return wasmop.Refusef("%s stays", review.Object.Name), nil
		}).Operations(wasmop.OnDelete),
		wasmop.Mutating(func(ctx *wasmop.Context, review *wasmop.Review[somePod]) (wasmop.Verdict, error) {
			var settings struct{ Data struct{ Argument string } }
			_, err := ctx.Cluster().GetIfGranted("v1", "ConfigMap", "settings", &settings)
			review.Object.Spec.Containers = []container{{Name: "proxy"}, {"app", []string{settings.Data.Argument}}}
			return wasmop.Verdict{}, err
		}).For("v1", "Pod"),
	}
	plugin.Versions = []wasmop.Version[poolSpec, poolStatus]{{
		Name: "v1alpha1", Stored: true,
		Spec: wasmop.Converting(
			func(old oldPoolSpec) (poolSpec, error) { return poolSpec{Size: old.Replicas, Extra: old.Extra}, nil },
			func(own poolSpec) (oldPoolSpec, error) { return oldPoolSpec{own.Size, own.Extra}, nil },
		),
		Status: wasmop.Converting(
			func(old oldPoolStatus) (poolStatus, error) { return poolStatus{old.Up}, nil },
			func(own poolStatus) (oldPoolStatus, error) { return oldPoolStatus{own.Ready}, nil },
		),
	}}
	return plugin
}

func poolOf(version, rest string) wasmop.JSON {
	return wasmop.JSON(`{"apiVersion":"b.io/` + version + `","kind":"Pool","metadata":{"name":"a"},` + rest + `}`)
}

func want(t *testing.T, got any, err error, wanted any) {
	t.Helper()
	if text, is := got.(wasmop.JSON); is {
		got, wanted = string(text), string(wanted.(wasmop.JSON))
	}
	if err != nil || !reflect.DeepEqual(got, wanted) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, wanted)
	}
}

func TestEachVersionHasItsSchemaAndNoneMayBeThePluginsOwn(t *testing.T) {
	description, err := pools().Describe("b.io/v2", "Pool", nil)
	version := func(index int, path ...any) any {
		return wasmoptest.Field[any](t, description.CRDs[0], append([]any{"spec", "versions", index}, path...)...)
	}
	want(t, []any{version(0, "name"), version(0, "storage"), version(1, "storage")}, err, []any{"v2", false, true})
	want(t, version(1, "schema", "openAPIV3Schema", "properties", "spec", "properties", "replicas", "type"), nil, "integer")
	_, err = pools().Describe("b.io/v1alpha1", "Pool", nil)
	want(t, strings.Contains(fmt.Sprint(err), "v1alpha1 is declared twice"), nil, true)
}

func TestDefaultingKeepsUnknownFieldsAndAddsNoNulls(t *testing.T) {
	verdict, err := wasmoptest.Mutate(t, pools(), wasmoptest.Call{Parent: poolOf("v1", `"spec":{"unknown":[9007199254740993,{"a":null}]}`)})
	want(t, verdict.Object, err, poolOf("v1", `"spec":{"tier":"small","unknown":[9007199254740993,{"a":null}]}`))
	verdict, err = wasmoptest.Mutate(t, pools(), wasmoptest.Call{Parent: poolOf("v1", `"spec":{"tier":"big"}`)})
	want(t, verdict, err, wasmop.Verdict{})
}

func TestItemsKeepTheirUnknownFieldsWhenOthersComeAndGo(t *testing.T) {
	podOf := func(containers string) wasmop.JSON {
		return wasmop.JSON(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"own"},"spec":{"containers":` + containers + `}}`)
	}
	settings := wasmop.JSON(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","namespace":"own"},"data":{"argument":"a"}}`)
	call := wasmoptest.Call{Parent: podOf(`[{"name":"debug","tty":true},{"image":"app","name":"app"}]`), Readable: []any{settings}}
	verdict, err := wasmoptest.Mutate(t, pools(), call)
	want(t, verdict.Object, err, podOf(`[{"name":"proxy"},{"args":["a"],"image":"app","name":"app"}]`))
}

func TestValidationSeesTheRequestAndOnlyItsOwnOperations(t *testing.T) {
	sized := func(size string) wasmop.JSON { return poolOf("v1", `"spec":{"size":`+size+`}`) }
	for _, row := range []struct {
		call    wasmoptest.Call
		verdict wasmop.Verdict
	}{
		{
			wasmoptest.Call{Parent: sized("1"), Old: sized("2"), User: wasmop.User{Username: "ada"}, DryRun: true},
			wasmop.Verdict{Refusal: "too small", Warnings: []string{"ada true"}},
		},
		{wasmoptest.Call{Parent: sized("1"), Old: sized(`"two"`)}, wasmop.Verdict{}},
		{wasmoptest.Call{Parent: sized("1"), Deleting: true}, wasmop.Refusef("a stays")},
		{wasmoptest.Call{Parent: sized(`"one"`)}, wasmop.Refusef("spec.size: expected int, found string")},
	} {
		verdict, err := wasmoptest.Validate(t, pools(), row.call)
		want(t, verdict, err, row.verdict)
	}
}

func TestConversionGoesBothWays(t *testing.T) {
	old := poolOf("v1alpha1", `"spec":{"extra":{"a":null},"replicas":2},"status":{"Up":1,"conditions":[]}`)
	own, err := wasmoptest.Convert(t, pools(), wasmoptest.Call{Parent: old}, "b.io/v1")
	want(t, own, err, poolOf("v1", `"spec":{"extra":{"a":null},"size":2},"status":{"Ready":1,"conditions":[]}`))
	back, err := wasmoptest.Convert(t, pools(), wasmoptest.Call{Parent: own}, "b.io/v1alpha1")
	want(t, back, err, old)
}

func TestPackedFilesAreReadWhenDescribingAndInACall(t *testing.T) {
	plugin := plainPools()
	plugin.Amend = func(description *wasmop.Description, _ wasmop.JSON) error {
		tool, err := description.Packed.ReadFile("tool")
		description.Tools = []string{string(tool)}
		return err
	}
	call := wasmoptest.Call{Parent: poolOf("v1", `"spec":{}`), Packed: map[string]string{"tool": "helm", "b": ""}}
	description, err := wasmoptest.Describe(t, plugin, call)
	want(t, description.Tools, err, []string{"helm"})
	response, err := wasmoptest.Reconcile(t, plugin, call)
	want(t, response.Status, err, &poolStatus{2})
	_, err = plugin.Describe("a.io/v1", "Pool", nil)
	want(t, fmt.Sprint(err), nil, "tool does not exist")
}
