package wasmop

import (
	"bytes"
	"fmt"
	"slices"

	"wasmop.dev/sdk/internal/wire"
)

// Reader reads from one cluster. Whatever is read, found or not, is watched, and its change
// reconciles the parent.
type Reader struct {
	host      wire.Host
	namespace string
	options   struct {
		Cluster       *Cluster `json:"cluster,omitzero"`
		ManagedFields bool     `json:"managedFields,omitzero"`
		Optional      bool     `json:"optional,omitzero"`
		Partial       bool     `json:"partial,omitzero"`
	}
}

// Discovery is what a cluster is and serves.
type Discovery struct {
	// Version is such as v1.34.3.
	Version string
	Kinds   []ServedKind
}

// ServedKind is one version of a kind that a cluster serves.
type ServedKind struct {
	APIVersion, Kind, Plural string
	Namespaced               bool
}

// PodLogOptions says which part of a Pod's log to read.
type PodLogOptions struct {
	// Container is needed if the Pod has several.
	Container string `json:"container,omitzero"`
	// TailLines is how many of the last lines; 1,000 by default.
	TailLines int `json:"tailLines,omitzero"`
}

// Comparison is what applying an object would do.
type Comparison struct {
	Exists bool
	// Changed has JSON pointers to the fields that would change.
	Changed []string
	// Health is that of the object as it is now, or nil.
	Health *Health
}

// Cluster reads from the parent's cluster and namespace, under the read grant.
func (c *Context) Cluster() Reader { return Reader{host: c.host()} }

// Compare says whether applying an object would change anything. It needs the manage grant, and
// the read grant too unless the object is a child.
func (c *Context) Compare(object Object) (Comparison, error) {
	var e encoder
	encoded := object.encode(&e, "Manifest")
	if e.err != nil {
		return Comparison{}, e.err
	}
	found, err := unpack(c.host().Compare(encoded))
	return Comparison{found.Exists, found.Changed, healthOf(found.Health)}, err
}

// On reads from another cluster, or with nil from the parent's.
func (r Reader) On(cluster *Cluster) Reader {
	r.options.Cluster = cluster
	return r
}

// Namespace reads from another namespace. A list may use "*" for all.
func (r Reader) Namespace(namespace string) Reader {
	r.namespace = namespace
	return r
}

// WithManagedFields keeps managedFields in what is read.
func (r Reader) WithManagedFields() Reader {
	r.options.ManagedFields = true
	return r
}

// Get decodes one object, if it exists, into any type that fits it.
func (r Reader) Get(apiVersion, kind, name string, into any) (found bool, err error) {
	object, err := unpack(r.host.Get(wire.Kind{APIVersion: apiVersion, Kind: kind}, r.namespace, name, options(r.options)))
	if object == nil {
		return false, err
	}
	return true, decodeObject(kind, JSON(*object), into)
}

// GetIfGranted is [Reader.Get] for an object that the plugin can do without. It is denied only if
// no read grant covers it, and the host then holds no deletion back.
func (r Reader) GetIfGranted(apiVersion, kind, name string, into any) (found bool, err error) {
	r.options.Optional = true
	return r.Get(apiVersion, kind, name, into)
}

// List decodes the objects that match a label selector, such as "app=web", into a pointer to a
// slice. They are sorted by namespace and name.
func (r Reader) List(apiVersion, kind, selector string, into any) error {
	objects, err := unpack(r.host.List(wire.Kind{APIVersion: apiVersion, Kind: kind}, r.namespace, selector, options(r.options)))
	if err != nil {
		return err
	}
	items := bytes.Join(each(objects, func(object wire.JSON) []byte { return object }), []byte(","))
	return decodeObject(kind, slices.Concat([]byte("["), items, []byte("]")), into)
}

// Discover gives the cluster's version and kinds.
func (r Reader) Discover() (Discovery, error) {
	found, err := unpack(r.host.Discover(options(r.options)))
	return Discovery{found.Version, each(found.Kinds, func(kind wire.ServedKind) ServedKind { return ServedKind(kind) })}, err
}

// DiscoverPartial is [Reader.Discover], with an entry whose Kind is empty for each API whose kinds
// are unknown. The plugin must then itself keep the children that may rest on those.
func (r Reader) DiscoverPartial() (Discovery, error) {
	r.options.Partial = true
	return r.Discover()
}

// PodLog gives the end of a Pod's log, under a read grant for pods/log. It is not watched.
func (r Reader) PodLog(pod string, part PodLogOptions) (string, error) {
	return unpack(r.host.PodLog(r.namespace, pod, options(struct {
		PodLogOptions
		Cluster *Cluster `json:"cluster,omitzero"`
	}{part, r.options.Cluster})))
}

func decodeObject(kind string, object JSON, into any) error {
	if err := object.Decode(into); err != nil {
		return &Error{Invalid, fmt.Sprintf("the plugin's type does not fit %s", misfit(kind, err))}
	}
	return nil
}
