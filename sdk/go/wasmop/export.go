package wasmop

import (
	"cmp"
	"log/slog"

	"wasmop.dev/sdk/internal/abi"
	"wasmop.dev/sdk/internal/wire"
)

// Export makes this the plugin that the host calls. Call it from init: main never runs.
func Export[Spec, Status any](plugin Plugin[Spec, Status]) { abi.Guest = guest[Spec, Status]{plugin} }

func init() {
	wire.ParseParent = func(object wire.JSON, into any) error {
		return into.(interface{ parse(JSON) error }).parse(JSON(object))
	}
	wire.GuestOf = func(plugin any) wire.Guest { return plugin.(anyPlugin).guest() }
	wire.Describe = func(plugin any, host wire.Host, config wire.JSON) (any, error) {
		return plugin.(anyPlugin).describe(host, nil, JSON(config))
	}
}

type anyPlugin interface {
	guest() wire.Guest
	describe(host wire.Host, target *wire.Kind, config JSON) (*Description, error)
}

func (p Plugin[Spec, Status]) guest() wire.Guest { return guest[Spec, Status]{p} }

// guest turns the host's calls into calls of a Plugin, and the results back.
type guest[Spec, Status any] struct{ plugin Plugin[Spec, Status] }

func (g guest[Spec, Status]) Describe(target *wire.Kind, config wire.JSON) wire.Result[wire.Description, string] {
	p := g.plugin
	return withText(func() (wire.Description, error) {
		description, err := p.describe(wire.Imports, target, JSON(config))
		if err != nil {
			return wire.Description{}, err
		}
		for _, warning := range description.Warnings {
			slog.New(logHandler{host: wire.Imports}).Warn(warning)
		}
		var e encoder
		crds := each(description.CRDs, func(crd Map) wire.JSON { return e.encode("CRDs", crd) })
		return wire.Description{
			Name:         p.Name,
			Version:      p.Version,
			CRDs:         crds,
			Permissions:  options(description.Permissions),
			Finalizes:    p.Finalize != nil,
			StatusWriter: uint8(p.statusWriter() - HostWrites),
			Options:      description.options(),
		}, e.err
	})
}

// withText is for an export whose error is a string.
func withText[T any](call func() (T, error)) wire.Result[T, string] {
	result, err := guarded(call)
	if err != nil {
		return wire.Result[T, string]{Case: wire.Failed, Err: err.Error()}
	}
	return wire.Result[T, string]{Ok: result}
}

func (d *Description) options() wire.JSON {
	return options(struct {
		For            Map              `json:"for"`
		Actions        []DeclaredAction `json:"actions,omitzero"`
		Finalizer      string           `json:"finalizer,omitzero"`
		UserFinalizers []string         `json:"userFinalizers,omitzero"`
		View           View             `json:"view,omitzero"`
		Serves         []Served         `json:"serves,omitzero"`
		Tools          []string         `json:"tools,omitzero"`
		Admission      Admission        `json:"admission,omitzero"`
		Converts       bool             `json:"converts,omitzero"`
	}{
		Map{"apiVersion": d.APIVersion, "kind": d.Kind}, d.Actions, d.Finalizer, d.UserFinalizers, d.View,
		d.Serves, d.Tools, d.Admission, d.Converts,
	})
}

func (g guest[Spec, Status]) Reconcile(host wire.Host, request wire.Request) wire.Result[wire.Response, wire.Failure] {
	return serve(host, request, func(ctx *Context, parent *Parent[Spec, Status]) (wire.Response, error) {
		response, err := g.plugin.Reconcile(ctx, parent)
		if err != nil {
			return wire.Response{}, err
		}
		// An empty response prunes every child, which `return nil, nil` is unlikely to mean.
		if response == nil {
			return wire.Response{}, Permanentf("Reconcile returned neither a response nor an error")
		}
		return response.encode()
	})
}

func (g guest[Spec, Status]) Finalize(host wire.Host, request wire.Request) wire.Result[wire.Finalization, wire.Failure] {
	if g.plugin.Finalize == nil {
		return wire.Result[wire.Finalization, wire.Failure]{Ok: wire.Finalization{Done: true}}
	}
	return serve(host, request, func(ctx *Context, parent *Parent[Spec, Status]) (wire.Finalization, error) {
		response, done, err := g.plugin.Finalize(ctx, parent)
		if err != nil {
			return wire.Finalization{}, err
		}
		encoded, err := cmp.Or(response, &Response[Status]{}).encode()
		return wire.Finalization{Response: encoded, Done: done}, err
	})
}

func serve[Spec, Status, T any](
	host wire.Host, request wire.Request, call func(*Context, *Parent[Spec, Status]) (T, error),
) wire.Result[T, wire.Failure] {
	result, err := guarded(func() (none T, err error) {
		ctx, err := newContext(host, request)
		if err != nil {
			return none, err
		}
		parent := new(Parent[Spec, Status])
		if err := parent.parse(ctx.Parent); err != nil {
			return none, err
		}
		return call(ctx, parent)
	})
	if err != nil {
		return wire.Result[T, wire.Failure]{Case: wire.Failed, Err: failureOf(err)}
	}
	return wire.Result[T, wire.Failure]{Ok: result}
}
