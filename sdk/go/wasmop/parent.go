package wasmop

import (
	"encoding/json"
	"time"
)

// Parent is the object being reconciled. [Context.Parent] has all of it.
type Parent[Spec, Status any] struct {
	Metadata
	// Spec that does not fit the type is a permanent failure that names the field.
	Spec Spec
	// Status is the zero value if there is none yet, or it does not fit the type.
	Status Status
}

// Metadata is the usual part of an object's metadata.
type Metadata struct {
	Name string `json:"name,omitzero"`
	// Namespace is empty if the object is cluster-scoped.
	Namespace         string            `json:"namespace,omitzero"`
	UID               string            `json:"uid,omitzero"`
	Generation        int64             `json:"generation,omitzero"`
	Labels            map[string]string `json:"labels,omitzero"`
	Annotations       map[string]string `json:"annotations,omitzero"`
	Finalizers        []string          `json:"finalizers,omitzero"`
	CreationTimestamp time.Time         `json:"creationTimestamp,omitzero"`
	DeletionTimestamp time.Time         `json:"deletionTimestamp,omitzero"`
}

// parts is what a mutating webhook may change.
func (p *Parent[Spec, Status]) parts() Map { return Map{"metadata": p.Metadata, "spec": p.Spec} }

// parse fails permanently, and names the field, if the spec does not fit the type.
func (p *Parent[Spec, Status]) parse(object JSON) error {
	var parts struct {
		Metadata Metadata `json:"metadata"`
		Spec     excerpt  `json:"spec"`
		Status   excerpt  `json:"status"`
	}
	if err := json.Unmarshal(object, &parts); err != nil {
		return Permanentf("%s", misfit("parent", err))
	}
	p.Metadata = parts.Metadata
	if err := JSON(parts.Spec).Decode(&p.Spec); err != nil {
		return &Failure{Message: misfit("spec", err), Permanent: true, Reason: "InvalidSpec"}
	}
	var status Status
	if JSON(parts.Status).Decode(&status) == nil {
		p.Status = status
	}
	return nil
}

// excerpt is part of the text given to json.Unmarshal, which unlike a JSON is not a copy.
type excerpt []byte

func (e *excerpt) UnmarshalJSON(text []byte) error {
	*e = text
	return nil
}
