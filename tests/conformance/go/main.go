// The conformance plugin: Hello, or with spec.probe, an exercise of one part of the interface.
package main

import "wasmop.dev/sdk/wasmop"

type Spec struct {
	Size     uint32 `json:"size" maximum:"2147483647" description:"How many Pods to run."`
	Image    string `json:"image,omitempty" description:"An image that answers on port 8395."`
	NodePort uint16 `json:"nodePort,omitempty" minimum:"1" description:"Left to the cluster if not given."`
	Probe    string `json:"probe,omitempty"`
	Text     string `json:"text,omitempty"`
	Padding  string `json:"padding,omitempty"`
	URL      string `json:"url,omitempty"`
	Big      int64  `json:"big,omitempty"`
}

type Status struct {
	Replicas      *int32 `json:"replicas,omitempty"`
	ReadyReplicas *int32 `json:"readyReplicas,omitempty"`
	Selector      string `json:"selector,omitempty"`
	Big           *int64 `json:"big,omitempty"`
}

type Config struct {
	Image    string `json:"image"`
	Adopt    bool   `json:"adopt"`
	Webhooks bool   `json:"webhooks"`
}

type (
	Parent   = wasmop.Parent[Spec, Status]
	Response = wasmop.Response[Status]
	Map      = wasmop.Map
)

func reconcile(ctx *wasmop.Context, parent *Parent) (*Response, error) {
	probe, known := probes[parent.Spec.Probe]
	if !known {
		return nil, wasmop.Permanentf("there is no probe %s", parent.Spec.Probe)
	}
	response, err := probe(ctx, parent)
	if err != nil || ctx.Action == nil {
		return response, err
	}
	var arguments struct{ Who string }
	if err := ctx.Action.Arguments.Decode(&arguments); err != nil {
		return nil, err
	}
	if arguments.Who == "nobody" {
		response.RefuseAction = "nobody is not here"
	} else {
		response.Events = append(response.Events, wasmop.Event{Reason: "Greeted", Message: "Hello, " + arguments.Who})
	}
	return response, nil
}

func finalize(_ *wasmop.Context, parent *Parent) (*Response, bool, error) {
	if why, held := parent.Annotations["hold"]; held {
		return &Response{Events: []wasmop.Event{{Reason: "Held", Message: why}}}, false, nil
	}
	return nil, true, nil
}

func init() {
	wasmop.Export(wasmop.Plugin[Spec, Status]{
		Name:       "conformance",
		Version:    "0.1.0",
		APIVersion: "mygroup.example.com/v1",
		Kind:       "Hello",
		CRD: wasmop.CRD{
			Scale: wasmop.Scale{
				SpecReplicasPath:   ".spec.size",
				StatusReplicasPath: ".status.replicas",
				LabelSelectorPath:  ".status.selector",
			},
			Columns: []wasmop.Column{
				{Name: "Size", Type: "integer", JSONPath: ".spec.size"},
				{Name: "Ready", Type: "integer", JSONPath: ".status.readyReplicas"},
			},
		},
		Permissions: wasmop.Permissions{
			Manage: []wasmop.Rule{
				wasmop.Resources("apps", "deployments"),
				wasmop.Resources("", "services"),
				wasmop.Resources("", "configmaps"),
			},
			Read:  []wasmop.Rule{wasmop.Resources("apps", "deployments")},
			Patch: []wasmop.Rule{wasmop.Resources("apps", "deployments")},
			Admit: []wasmop.Rule{wasmop.Resources("", "serviceaccounts")},
		},
		Actions: []wasmop.DeclaredAction{{
			Name:        "greet",
			Description: "Say hello",
			Arguments:   []wasmop.DeclaredArgument{{Name: "who", Type: "string", Required: true}},
		}},
		Config:    Config{},
		Reconcile: reconcile,
		Finalize:  finalize,
		Mutate:    mutate,
		Validate:  validate,
		Webhooks: []wasmop.Webhook{
			wasmop.Validating(guard).Operations(wasmop.OnDelete),
			wasmop.Mutating(label).For("v1", "ServiceAccount"),
		},
		Versions: []wasmop.Version[Spec, Status]{v1alpha1},
		Amend:    amend,
	})
}

func main() {}
