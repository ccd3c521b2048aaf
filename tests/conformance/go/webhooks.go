package main

import (
	"cmp"
	"encoding/json"
	"errors"

	"wasmop.dev/sdk/wasmop"
)

type OldSpec struct {
	Replicas uint32 `json:"replicas"`
	Text     string `json:"text,omitempty"`
}

type Labelled struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
}

var v1alpha1 = wasmop.Version[Spec, Status]{
	Name:       "v1alpha1",
	Deprecated: "use v1",
	Spec: wasmop.Converting(
		func(old OldSpec) (Spec, error) { return Spec{Size: old.Replicas, Text: old.Text}, nil },
		func(own Spec) (OldSpec, error) { return OldSpec{own.Size, own.Text}, nil },
	),
}

func mutate(_ *wasmop.Context, review *wasmop.Review[Parent]) (wasmop.Verdict, error) {
	review.Object.Spec.Text = cmp.Or(review.Object.Spec.Text, "Grüße")
	return wasmop.Verdict{}, nil
}

func validate(_ *wasmop.Context, review *wasmop.Review[Parent]) (verdict wasmop.Verdict, err error) {
	if _, broken := review.Object.Annotations["broken"]; broken {
		return verdict, errors.New("the validator is broken")
	}
	if review.Object.Spec.Size > 10 {
		verdict.Refusal = "spec.size is over 10"
	}
	var old any
	if review.Old != nil {
		old = review.Old.Spec.Size
	}
	seen, err := json.Marshal([]any{review.Operation, review.User.Username, review.DryRun, old})
	verdict.Warnings = []string{string(seen)}
	return verdict, err
}

func guard(_ *wasmop.Context, review *wasmop.Review[Parent]) (wasmop.Verdict, error) {
	return wasmop.Verdict{Refusal: review.Object.Annotations["keep"]}, nil
}

func label(ctx *wasmop.Context, review *wasmop.Review[Labelled]) (wasmop.Verdict, error) {
	var labels struct{ Data map[string]string }
	found, err := ctx.Cluster().Get("v1", "ConfigMap", "labels", &labels)
	if found {
		review.Object.Metadata.Labels = labels.Data
	}
	return wasmop.Verdict{}, err
}

func amend(description *wasmop.Description, text wasmop.JSON) error {
	if tool, err := description.Packed.ReadFile("tool"); err == nil {
		description.Tools, description.Warnings = []string{string(tool)}, []string{"a tool is packed"}
	}
	var config Config
	if err := text.Decode(&config); err != nil || config.Webhooks {
		return err
	}
	description.Admission, description.Converts = wasmop.Admission{}, false
	description.Permissions.Admit, description.Permissions.Patch = nil, nil
	spec := description.CRDs[0]["spec"].(Map)
	spec["versions"] = spec["versions"].([]Map)[:1]
	return nil
}
