package wasmop

import (
	"fmt"
	"time"

	"wasmop.dev/sdk/internal/wire"
)

// Response is what the parent should have. A child that is not in it is pruned.
type Response[Status any] struct {
	// Objects are applied in this order within a wave.
	Objects []Object
	// Status replaces the plugin's status fields. Nil leaves them as they are.
	Status *Status
	// Health is a verdict on the parent. Nil leaves it to the health of the children.
	Health *Health
	// Events are sent, except those that the previous call also returned.
	Events []Event
	// RequeueAfter, if above zero, asks for another call even if nothing changes.
	RequeueAfter time.Duration
	// ParentPatch is a JSON merge patch of the parent's spec, labels, annotations or finalizers.
	ParentPatch any
	// WithoutPruning keeps the children that are not listed.
	WithoutPruning bool
	// RefuseAction tells whoever asked for the pending action why it was not taken.
	RefuseAction string
	// Memo is text for the next call, which the host keeps in memory and shows to nobody else.
	Memo string
	// Sequential writes an object only if all those before it were written.
	Sequential bool
	// Proposal is what the plugin would do if it were asked, for viewers, in the form that the interface gives.
	Proposal any
}

// Wait says why the parent must wait, and keeps every child as it is.
func Wait[Status any](why string) *Response[Status] {
	return &Response[Status]{Health: &Health{Progressing, why}, WithoutPruning: true}
}

// Event is a Kubernetes Event on the parent.
type Event struct {
	Warning bool
	// Reason is in UpperCamelCase.
	Reason  string
	Message string
}

// Health is how an object is doing, and why.
type Health struct {
	State   HealthState
	Message string
}

// HealthState is ordered from best to worst.
type HealthState uint8

// The states of a [Health].
const (
	Healthy HealthState = iota
	Suspended
	Progressing
	Missing
	Degraded
	Unknown
)

func (s HealthState) String() string {
	return nameOf(s, "healthy", "suspended", "progressing", "missing", "degraded", "unknown")
}

func healthOf(health *wire.Health) *Health {
	if health == nil {
		return nil
	}
	return &Health{HealthState(health.State), health.Message}
}

func eventsOf(events []Event) []wire.Event {
	return each(events, func(event Event) wire.Event { return wire.Event(event) })
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (r *Response[Status]) encode() (wire.Response, error) {
	var e encoder
	var settings struct {
		Prune        *bool  `json:"prune,omitzero"`
		RefuseAction string `json:"refuseAction,omitzero"`
		Memo         string `json:"memo,omitzero"`
		Sequential   bool   `json:"sequential,omitzero"`
		Proposal     any    `json:"proposal,omitzero"`
	}
	settings.Proposal = r.Proposal
	settings.RefuseAction, settings.Memo, settings.Sequential = r.RefuseAction, r.Memo, r.Sequential
	if r.WithoutPruning {
		settings.Prune = new(false)
	}
	response := wire.Response{
		Status:      e.optional("Status", r.Status),
		Events:      eventsOf(r.Events),
		ParentPatch: e.optional("ParentPatch", r.ParentPatch),
		Options:     e.encode("Proposal", settings),
	}
	for i, object := range r.Objects {
		response.Objects = append(response.Objects, object.encode(&e, fmt.Sprintf("Objects[%d]", i)))
	}
	if r.Health != nil {
		response.Health = &wire.Health{State: uint8(r.Health.State), Message: r.Health.Message}
	}
	if r.RequeueAfter > 0 {
		response.RequeueAfterMillis = new(uint64(max(r.RequeueAfter.Milliseconds(), 1)))
	}
	return response, e.err
}
