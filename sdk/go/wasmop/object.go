package wasmop

import "wasmop.dev/sdk/internal/wire"

// Object is something that the parent should have. Only Manifest is needed.
type Object struct {
	// Manifest is anything that marshals to an object with apiVersion, kind and a name: a [Map],
	// [JSON] or a struct. A namespaced object with no namespace goes to the parent's.
	Manifest any  `json:"-"`
	Mode     Mode `json:"-"`
	// Cluster is nil for the parent's.
	Cluster *Cluster `json:"cluster,omitzero"`
	// Wave holds a change back until all lower waves are applied and healthy.
	Wave int32 `json:"wave,omitzero"`
	// Adopt takes over an object of this name that has no controller and no living parent.
	Adopt bool `json:"adopt,omitzero"`
	// Replaces names the field managers of the tool that Adopt replaces. Their fields go unless the
	// manifest has them.
	Replaces []string `json:"replaces,omitzero"`
	// Recreate deletes it and makes it again when an immutable field changes.
	Recreate bool `json:"recreate,omitzero"`
	// Hold keeps it, with a finalizer, until one call has seen it being deleted.
	Hold bool `json:"hold,omitzero"`
	// WhenDropped is its fate once it is no longer returned.
	WhenDropped Fate `json:"whenDropped,omitzero"`
	// WhenParentDeleted is its fate when the parent goes.
	WhenParentDeleted Fate `json:"whenParentDeleted,omitzero"`
	// KeepLive has JSON pointers to fields whose live values stay, once the object exists.
	KeepLive []string `json:"keepLive,omitzero"`
	// Remove has JSON pointers to fields to take off the live object, whoever set them.
	Remove []string `json:"remove,omitzero"`
	// Fingerprint is compared in place of the content, for a manifest that differs on every call.
	Fingerprint string      `json:"fingerprint,omitzero"`
	Propagation Propagation `json:"propagation,omitzero"`
	ApplyAs     ApplyAs     `json:"applyAs,omitzero"`
	// Patch sets only these fields of an object that someone else owns. It is never created or deleted.
	Patch bool `json:"patch,omitzero"`
	// Subresource, with Patch, is what the fields are set through.
	Subresource Subresource `json:"subresource,omitzero"`
	// Optional lets later waves and pruning go ahead if it is refused. The refusal is still reported.
	Optional bool `json:"optional,omitzero"`
	// ReadyWhen is a CEL expression over the live object, self. It is healthy when that is true.
	ReadyWhen string `json:"readyWhen,omitzero"`
	// IgnoreController, with Delete and Adopt, deletes it even if it has a controller.
	IgnoreController bool `json:"ignoreController,omitzero"`
}

// Subresource is what a patch is sent through, in place of the object itself.
type Subresource string

const (
	// StatusSubresource sets fields of status.
	StatusSubresource Subresource = "status"
	// ScaleSubresource sets spec.replicas.
	ScaleSubresource Subresource = "scale"
)

// ApplyAs says which kubectl command's result an update gives.
type ApplyAs string

const (
	// AsServerSide is the default: a dropped field stays if somebody else has set it too.
	AsServerSide ApplyAs = "serverSide"
	// AsClientSide is kubectl apply: a dropped field goes, whoever has set it.
	AsClientSide ApplyAs = "clientSide"
	// AsReplace is kubectl replace: every field that the manifest lacks goes.
	AsReplace ApplyAs = "replace"
)

// Mode is what the host does with an [Object].
type Mode uint8

const (
	// Apply creates it, updates it and repairs drift.
	Apply Mode = iota
	// Create creates it once. If it is lost, that is reported, not repaired.
	Create
	// Keep leaves an existing child as it is.
	Keep
	// Delete deletes the child. Later waves wait until it is gone.
	Delete
	// Release removes wasmop's marks and owner reference, so that it is no longer a child.
	Release
)

func (m Mode) String() string { return nameOf(m, "apply", "create", "keep", "delete", "release") }

// Fate is what becomes of a child that is no longer wanted. By default Namespaces, CRDs, claims,
// volumes, their snapshots and Secrets in [Create] mode are left, and the rest deleted.
type Fate string

// The fates of a child.
const (
	FateDelete Fate = "delete"
	FateLeave  Fate = "leave"
)

// Propagation is what becomes of a child's own dependents when the host deletes it.
type Propagation string

// The propagation policies of Kubernetes. The default is background.
const (
	PropagateBackground Propagation = "background"
	PropagateForeground Propagation = "foreground"
	PropagateOrphan     Propagation = "orphan"
)

func (o Object) encode(e *encoder, what string) wire.Object {
	return wire.Object{Manifest: e.encode(what, o.Manifest), Mode: uint8(o.Mode), Options: options(o)}
}
