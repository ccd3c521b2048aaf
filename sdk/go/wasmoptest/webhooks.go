package wasmoptest

import (
	"errors"
	"testing"

	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

// Mutate calls the plugin's mutating webhooks, with the Call's Parent as the request's object. In
// a webhook, a panic becomes an error.
func Mutate[Spec, Status any](t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call) (wasmop.Verdict, error) {
	t.Helper()
	return admit(t, plugin, call, true)
}

// Validate calls the plugin's validating webhooks, with the Call's Parent as the request's object.
func Validate[Spec, Status any](t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call) (wasmop.Verdict, error) {
	t.Helper()
	return admit(t, plugin, call, false)
}

// Convert gives the Call's Parent in this apiVersion.
func Convert[Spec, Status any](t testing.TB, plugin wasmop.Plugin[Spec, Status], call Call, apiVersion string) (wasmop.JSON, error) {
	t.Helper()
	object, config := wire.JSON(encode(t, call.Parent)), wire.JSON(call.config(t))
	result := wire.GuestOf(plugin).Convert(newWorld(t, call, ""), object, apiVersion, config)
	if result.Case == wire.Failed {
		return nil, errors.New(result.Err)
	}
	return wasmop.JSON(result.Ok), nil
}

func admit(t testing.TB, plugin any, call Call, mutating bool) (verdict wasmop.Verdict, err error) {
	t.Helper()
	object := new(wire.JSON(encode(t, call.Parent)))
	review := wire.Review{
		Operation: "CREATE", Object: object, DryRun: call.DryRun,
		User: wire.JSON(encode(t, call.User)), Config: wire.JSON(call.config(t)),
	}
	if call.Deleting {
		review.Operation, review.Object, review.OldObject = "DELETE", nil, object
	} else if call.Old != nil {
		review.Operation, review.OldObject = "UPDATE", new(wire.JSON(encode(t, call.Old)))
	}
	host := newWorld(t, call, convert[struct{ Metadata wasmop.Metadata }](t, call.Parent).Metadata.Namespace)
	if review.OldObject != nil {
		host.add(wasmop.JSON(*review.OldObject), nil, new(""))
	}
	result := wire.GuestOf(plugin).Admit(host, mutating, review)
	if result.Case == wire.Failed {
		return verdict, errors.New(result.Err)
	}
	if result.Ok.Object != nil {
		verdict.Object = wasmop.JSON(*result.Ok.Object)
	}
	if result.Ok.Refusal != nil {
		verdict.Refusal = *result.Ok.Refusal
	}
	verdict.Warnings = result.Ok.Warnings
	return verdict, nil
}
