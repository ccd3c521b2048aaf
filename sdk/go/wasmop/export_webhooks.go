package wasmop

import (
	"cmp"

	"wasmop.dev/sdk/internal/wire"
)

func (g guest[Spec, Status]) Admit(host wire.Host, mutating bool, given wire.Review) wire.Result[wire.Verdict, string] {
	return withText(func() (answer wire.Verdict, err error) {
		object := *cmp.Or(given.Object, given.OldObject)
		review := Review[JSON]{Operation: Operation(given.Operation), Object: JSON(object), DryRun: given.DryRun}
		if given.Object != nil {
			review.Old = (*JSON)(given.OldObject)
		}
		if err := JSON(given.User).Decode(&review.User); err != nil {
			return answer, err
		}
		ctx, err := newContext(host, wire.Request{Parent: object, Config: given.Config})
		if err != nil {
			return answer, err
		}
		verdict, err := g.plugin.admit(ctx, mutating, review)
		if verdict.Object != nil {
			answer.Object = (*wire.JSON)(&verdict.Object)
		}
		if verdict.Refusal != "" {
			answer.Refusal = &verdict.Refusal
		}
		answer.Warnings = verdict.Warnings
		return answer, err
	})
}

func (g guest[Spec, Status]) Convert(host wire.Host, object wire.JSON, apiVersion string, config wire.JSON) wire.Result[wire.JSON, string] {
	return withText(func() (wire.JSON, error) {
		ctx, err := newContext(host, wire.Request{Parent: object, Config: config})
		if err != nil {
			return nil, err
		}
		converted, err := g.plugin.convert(ctx, apiVersion)
		return wire.JSON(converted), err
	})
}
