package wasmop

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"wasmop.dev/sdk/internal/edits"
)

// Operation is what a request would do to its object.
type Operation string

// The operations that a [Webhook] can see.
const (
	OnCreate Operation = "CREATE"
	OnUpdate Operation = "UPDATE"
	OnDelete Operation = "DELETE"
)

// User is who made a request.
type User struct {
	Username string              `json:"username"`
	UID      string              `json:"uid,omitzero"`
	Groups   []string            `json:"groups,omitzero"`
	Extra    map[string][]string `json:"extra,omitzero"`
}

// Review is a request that the API server has not carried out yet. T is a [Parent], a type of
// k8s.io/api, or any type with the fields that you need.
type Review[T any] struct {
	Operation Operation
	// Object is as it would be stored, or the one being deleted. One that does not fit T is refused.
	Object T
	// Old is, in an update, the object as it is stored now. It is nil if that does not fit T, so
	// that it can be mended.
	Old  *T
	User User
	// DryRun says that nothing will be stored, whatever the verdict.
	DryRun bool
}

// Verdict is the answer to a [Review], and its zero value allows the request. An error is no
// answer: it says that the plugin is broken.
type Verdict struct {
	// Refusal, unless empty, denies the request. Name the field and the remedy.
	Refusal string
	// Warnings are shown to the user either way.
	Warnings []string
	// Object is the whole object, if a mutating function changed it. The SDK fills it in.
	Object JSON
}

// Refusef makes a [Verdict] that denies the request, with a message as from fmt.Sprintf.
func Refusef(format string, arguments ...any) Verdict {
	return Verdict{Refusal: fmt.Sprintf(format, arguments...)}
}

// Webhook is a function that sees requests: by default those that create or update the plugin's
// own kind. Make one with [Mutating] or [Validating].
type Webhook struct {
	mutates    bool
	kind       Kind
	operations []Operation
	call       func(*Context, Review[JSON]) (Verdict, error)
}

// Kind is one version of a kind.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Mutating makes a webhook whose function may change review.Object. Only what it changes is
// written: fields that T lacks stay, and a nil adds no null.
func Mutating[T any](mutate func(*Context, *Review[T]) (Verdict, error)) Webhook {
	return webhook(true, func(ctx *Context, raw JSON, review *Review[T]) (Verdict, error) {
		before, err := editable(&review.Object)
		if err != nil {
			return Verdict{}, err
		}
		verdict, err := mutate(ctx, review)
		if verdict.Object = nil; err != nil || review.Operation == OnDelete {
			return verdict, err
		}
		var original any
		after, err := editable(&review.Object)
		if err = errors.Join(err, raw.Decode(&original)); err == nil && !edits.Equal(before, after) {
			verdict.Object, err = json.Marshal(edits.CarryOver(original, before, after))
		}
		return verdict, err
	})
}

// Validating makes a webhook whose function sees the object after every default has been filled in.
func Validating[T any](validate func(*Context, *Review[T]) (Verdict, error)) Webhook {
	return webhook(false, func(ctx *Context, _ JSON, review *Review[T]) (Verdict, error) {
		verdict, err := validate(ctx, review)
		verdict.Object = nil
		return verdict, err
	})
}

// For gives the webhook for this kind in place of the plugin's own. It needs [Permissions.Admit].
func (w Webhook) For(apiVersion, kind string) Webhook {
	w.kind = Kind{apiVersion, kind}
	return w
}

// Operations gives the webhook for these operations in place of [OnCreate] and [OnUpdate].
func (w Webhook) Operations(operations ...Operation) Webhook {
	w.operations = operations
	return w
}

func webhook[T any](mutates bool, call func(*Context, JSON, *Review[T]) (Verdict, error)) Webhook {
	typed := func(ctx *Context, raw Review[JSON]) (Verdict, error) {
		review := &Review[T]{Operation: raw.Operation, User: raw.User, DryRun: raw.DryRun}
		if err := decodeReviewed(raw.Object, &review.Object); err != nil {
			return Verdict{Refusal: err.Error()}, nil
		}
		if old := new(T); raw.Old != nil && decodeReviewed(*raw.Old, old) == nil {
			review.Old = old
		}
		return call(ctx, raw.Object, review)
	}
	return Webhook{mutates: mutates, operations: []Operation{OnCreate, OnUpdate}, call: typed}
}

func decodeReviewed(object JSON, into any) error {
	if parent, is := into.(interface{ parse(JSON) error }); is {
		return parent.parse(object)
	}
	if err := object.Decode(into); err != nil {
		return errors.New(misfit("", err))
	}
	return nil
}

// editable gives what a type has of an object, as plain values.
func editable(object any) (any, error) {
	if parent, is := object.(interface{ parts() Map }); is {
		object = parent.parts()
	}
	return plain(object)
}

func plain(typed any) (value any, err error) {
	text, err := json.Marshal(typed)
	if err == nil {
		err = JSON(text).Decode(&value)
	}
	return value, err
}

// Admission says which requests the plugin sees. Without Kinds, they are those for its own kind.
type Admission struct {
	Mutate     bool        `json:"mutate"`
	Validate   bool        `json:"validate"`
	Kinds      []Kind      `json:"kinds,omitzero"`
	Operations []Operation `json:"operations,omitzero"`
}

func (p Plugin[Spec, Status]) webhooks() (all []Webhook) {
	if p.Mutate != nil {
		all = append(all, Mutating(p.Mutate))
	}
	if p.Validate != nil {
		all = append(all, Validating(p.Validate))
	}
	return append(all, p.Webhooks...)
}

func declare(webhooks []Webhook, own Kind) (declared Admission) {
	namesKinds := slices.ContainsFunc(webhooks, func(w Webhook) bool { return w.kind != Kind{} })
	for _, w := range webhooks {
		declared.Mutate, declared.Validate = declared.Mutate || w.mutates, declared.Validate || !w.mutates
		if w.kind == (Kind{}) {
			w.kind = own
		}
		if namesKinds && !slices.Contains(declared.Kinds, w.kind) {
			declared.Kinds = append(declared.Kinds, w.kind)
		}
	}
	for _, operation := range []Operation{OnCreate, OnUpdate, OnDelete} {
		if slices.ContainsFunc(webhooks, func(w Webhook) bool { return slices.Contains(w.operations, operation) }) {
			declared.Operations = append(declared.Operations, operation)
		}
	}
	return declared
}

// admit runs the webhooks that match, in order, until one refuses.
func (p Plugin[Spec, Status]) admit(ctx *Context, mutating bool, review Review[JSON]) (answer Verdict, err error) {
	var given Kind
	if err := review.Object.Decode(&given); err != nil {
		return answer, err
	}
	webhooks := p.webhooks()
	// A Reconciler may map the plugin to any kind, so its own is whichever no webhook names.
	isOwn := given == Kind{p.APIVersion, p.Kind} || !slices.ContainsFunc(p.Webhooks, func(w Webhook) bool {
		return w.kind == given && w.kind != Kind{}
	})
	for _, w := range webhooks {
		matches := w.kind == given || w.kind == Kind{} && isOwn
		if !matches || w.mutates != mutating || !slices.Contains(w.operations, review.Operation) {
			continue
		}
		verdict, err := w.call(ctx, review)
		if err != nil {
			return Verdict{}, err
		}
		answer.Warnings = append(answer.Warnings, verdict.Warnings...)
		if verdict.Refusal != "" {
			return Verdict{Refusal: verdict.Refusal, Warnings: answer.Warnings}, nil
		}
		if verdict.Object != nil {
			review.Object, answer.Object = verdict.Object, verdict.Object
		}
	}
	return answer, nil
}
