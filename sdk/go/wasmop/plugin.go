package wasmop

import (
	"errors"
	"reflect"
	"slices"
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
	// Config, unless nil, is a value of the type that the Reconciler's config must fit when the
	// plugin is loaded. Unknown keys are refused.
	Config any

	// Reconcile is called when the parent, a child or anything that the last call read has changed.
	Reconcile func(ctx *Context, parent *Parent[Spec, Status]) (*Response[Status], error)
	// Finalize, unless nil, is called instead while the parent is being deleted, and the host holds
	// the parent until it is done. The response may be nil; unlisted children stay until it is done.
	Finalize func(ctx *Context, parent *Parent[Spec, Status]) (response *Response[Status], done bool, err error)
	// Amend, unless nil, changes the description in the light of the config.
	Amend func(description *Description, config JSON) error
}

// Permissions is shaped like those of a Reconciler.
type Permissions struct {
	// Manage covers what the plugin returns, and Read what it looks up.
	Manage []Rule `json:"manage,omitzero"`
	Read   []Rule `json:"read,omitzero"`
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
}

// View has JSON pointers by which a viewer finds the parent's state.
type View struct {
	// Health points to the name of a health state, such as Healthy.
	Health string `json:"health,omitzero"`
	// Sync points to a word for whether it matches its source.
	Sync string `json:"sync,omitzero"`
}

// Describe gives what the plugin says when it is mapped to a kind, with this config.
func (p Plugin[Spec, Status]) Describe(apiVersion, kind string, config JSON) (*Description, error) {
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
		APIVersion: apiVersion, Kind: kind, Permissions: p.Permissions, Actions: slices.Clone(p.Actions),
	}
	if !p.Existing {
		crd, err := p.CRD.manifest(apiVersion, kind, p.statusWriter(), reflect.TypeFor[Spec](), reflect.TypeFor[Status]())
		if err != nil {
			return nil, err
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
