package wasmop

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"wasmop.dev/sdk/internal/wire"
)

// Plugin is a plugin's functions and what it says of itself. Pass it to [Export].
type Plugin[Spec, Status any] struct {
	Name, Version string
	// APIVersion and Kind are what it is meant for. A Reconciler may map it to another kind.
	APIVersion, Kind string
	// Existing says that the kind exists already, so the plugin brings no CRD.
	Existing bool
	// CRD adjusts the CRD that is made from Spec and Status.
	CRD CRD
	// Permissions is what it asks for. Only a Reconciler grants.
	Permissions Permissions
	// StatusWriter is by default [HostWrites], or for an existing kind [NobodyWrites].
	StatusWriter StatusWriter
	// Actions is what `wasmop action` may ask for.
	Actions []DeclaredAction
	// Tools has the names of the tools that it runs.
	Tools []string
	// Config, unless nil, is a value of the type that the Reconciler's config must fit when the
	// plugin is loaded. Unknown keys are refused.
	Config any

	// Reconcile is called when the parent, a child or anything that the last call read has changed.
	Reconcile func(ctx *Context, parent *Parent[Spec, Status]) (*Response[Status], error)
	// Finalize, unless nil, is called instead while the parent is being deleted, and the host holds
	// the parent until it is done. The response may be nil; unlisted children stay until it is done.
	Finalize func(ctx *Context, parent *Parent[Spec, Status]) (response *Response[Status], done bool, err error)
	// Mutate, unless nil, fills in defaults when a parent is created or updated. See [Mutating].
	Mutate func(ctx *Context, review *Review[Parent[Spec, Status]]) (Verdict, error)
	// Validate, unless nil, may refuse the creation or update of a parent.
	Validate func(ctx *Context, review *Review[Parent[Spec, Status]]) (Verdict, error)
	// Webhooks are for other kinds, and for deletions. Those that match a request run in order.
	Webhooks []Webhook
	// Versions are further versions of its kind.
	Versions []Version[Spec, Status]
	// Convert, unless nil, converts whole objects, for a CRD whose versions come from Amend.
	Convert func(ctx *Context, object Map, apiVersion string) (Map, error)
	// Amend, unless nil, changes the description in the light of the config and the packed files.
	Amend func(description *Description, config JSON) error
}

// Permissions is shaped like those of a Reconciler.
type Permissions struct {
	// Manage covers what the plugin returns, and Read what it looks up.
	Manage []Rule `json:"manage,omitzero"`
	Read   []Rule `json:"read,omitzero"`
	// Patch covers the objects of others that it sets fields of, and Admit the other kinds that
	// its webhooks see.
	Patch []Rule `json:"patch,omitzero"`
	Admit []Rule `json:"admit,omitzero"`
	// Sources, HTTP and Clusters have URL globs.
	Sources  []string `json:"sources,omitzero"`
	HTTP     []string `json:"http,omitzero"`
	Clusters []string `json:"clusters,omitzero"`
}

// Rule names resources as RBAC does, in the parent's namespace unless it is widened.
type Rule struct {
	APIGroups []string `json:"apiGroups"`
	Resources []string `json:"resources"`
	// Namespaces has globs for further namespaces.
	Namespaces []string `json:"namespaces,omitzero"`
	// ResourceNames limits it to objects of these names.
	ResourceNames []string `json:"resourceNames,omitzero"`
	// ClusterScoped adds cluster-scoped objects.
	ClusterScoped bool `json:"clusterScoped,omitzero"`
}

// Resources makes a rule from an API group, "" for the core group, and plural names.
func Resources(group string, resources ...string) Rule {
	return Rule{APIGroups: []string{group}, Resources: resources}
}

// StatusWriter says who writes the parent's status.
type StatusWriter uint8

const (
	// HostWrites adds observedGeneration and a Ready condition, and writes after the objects.
	HostWrites StatusWriter = iota + 1
	// PluginWrites makes the plugin's status the whole status. It is written before any object,
	// and only if the parent has not changed.
	PluginWrites
	// NobodyWrites lets several Reconcilers share a parent.
	NobodyWrites
)

// Description is what the host learns when it loads a plugin.
type Description struct {
	// APIVersion and Kind are what the plugin is mapped to.
	APIVersion, Kind string
	// CRDs are installed. They must all be in the parent's API group.
	CRDs        []Map
	Permissions Permissions
	Actions     []DeclaredAction
	// Finalizer, unless empty, is the name of the finalizer that the host adds.
	Finalizer string
	// UserFinalizers are added by users. A deleted parent that has one is finalized, and then they
	// are removed.
	UserFinalizers []string
	View           View
	// Serves has every kind that the plugin can serve, if there are several or one has a selector.
	Serves []Served
	Tools  []string
	// Warnings are logged when the plugin is loaded.
	Warnings []string
	// Packed has the files that are packed with the plugin.
	Packed *Tree

	Admission Admission
	// Converts says that the CRD has several versions.
	Converts bool
}

// Served is a kind that a plugin can serve, as in a Reconciler's `for`.
type Served struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Selector has matchLabels, matchExpressions or both.
	Selector Map `json:"selector,omitzero"`
	// Annotations has a glob for the value of each.
	Annotations map[string]string `json:"annotations,omitzero"`
}

// View has JSON pointers by which a viewer finds the parent's state.
type View struct {
	// Health points to the name of a health state, such as Healthy.
	Health string `json:"health,omitzero"`
	// Sync points to a word for whether it matches its source.
	Sync string `json:"sync,omitzero"`
	// Operations has each DeclaredOperation of wit/options.schema.json, the latest first.
	Operations []Map `json:"operations,omitzero"`
	// History is a DeclaredHistory of wit/options.schema.json.
	History Map `json:"history,omitzero"`
}

// Describe gives what the plugin says when it is mapped to a kind, with this config.
func (p Plugin[Spec, Status]) Describe(apiVersion, kind string, config JSON) (*Description, error) {
	return p.describe(wire.Imports, &wire.Kind{APIVersion: apiVersion, Kind: kind}, config)
}

func (p Plugin[Spec, Status]) describe(host wire.Host, target *wire.Kind, config JSON) (*Description, error) {
	served := Kind(*cmp.Or(target, &wire.Kind{APIVersion: p.APIVersion, Kind: p.Kind}))
	if p.Name == "" || p.APIVersion == "" || p.Kind == "" || p.Reconcile == nil {
		return nil, errors.New("a wasmop.Plugin needs Name, APIVersion, Kind and Reconcile")
	}
	if p.Config != nil && len(config) > 0 {
		strict := config.decoder()
		strict.DisallowUnknownFields()
		if err := strict.Decode(reflect.New(reflect.TypeOf(p.Config)).Interface()); err != nil {
			return nil, errors.New(misfit("config", err))
		}
	}
	description := &Description{
		APIVersion: served.APIVersion, Kind: served.Kind, Permissions: p.Permissions, Actions: slices.Clone(p.Actions),
		Tools: slices.Clone(p.Tools), Packed: &Tree{host, wire.Packed},
		Admission: declare(p.webhooks(), served), Converts: len(p.Versions) > 0 || p.Convert != nil,
	}
	if !p.Existing {
		crd, err := p.CRD.manifest(served.APIVersion, served.Kind, p.statusWriter(), reflect.TypeFor[Spec](), reflect.TypeFor[Status]())
		if err != nil {
			return nil, err
		}
		for _, version := range p.Versions {
			if err := version.addTo(crd, p.statusWriter()); err != nil {
				return nil, err
			}
		}
		description.CRDs = []Map{crd}
	}
	if p.Amend != nil {
		if err := p.Amend(description, config); err != nil {
			return nil, err
		}
	}
	return description, nil
}

func (p Plugin[Spec, Status]) statusWriter() StatusWriter {
	switch {
	case p.StatusWriter != 0:
		return p.StatusWriter
	case p.Existing:
		return NobodyWrites
	}
	return HostWrites
}
