package abi

import "wasmop.dev/sdk/internal/wire"

func init() { wire.Imports = imports{} }

// An export gets each string or list as an address and a length.

//go:wasmexport wasmop:plugin/reconciler@1.0.0#describe
func describe(hasTarget bool, apiVersion, apiVersionLen, kind, kindLen, config, configLen uint32) uint32 {
	if Guest == nil {
		return answer(wire.Result[wire.Description, string]{
			Case: wire.Failed,
			Err:  "no plugin was exported; call wasmop.Export from init, because main never runs",
		})
	}
	var target *wire.Kind
	crossing.Lock()
	if hasTarget {
		target = &wire.Kind{APIVersion: receive[string](apiVersion, apiVersionLen), Kind: receive[string](kind, kindLen)}
	}
	settings := receive[wire.JSON](config, configLen)
	settle()
	crossing.Unlock()
	return answer(Guest.Describe(target, settings))
}

//go:wasmexport wasmop:plugin/reconciler@1.0.0#reconcile
func reconcile(a, b, c, d, e, f, g, h, i, j, k uint32) uint32 {
	return answer(Guest.Reconcile(imports{}, flattened[wire.Request](a, b, c, d, e, f, g, h, i, j, k)))
}

//go:wasmexport wasmop:plugin/reconciler@1.0.0#finalize
func finalize(a, b, c, d, e, f, g, h, i, j, k uint32) uint32 {
	return answer(Guest.Finalize(imports{}, flattened[wire.Request](a, b, c, d, e, f, g, h, i, j, k)))
}

// Each parameter of a flattened record is one 32-bit word of the record in memory.
func flattened[T any](words ...uint32) T {
	return cross[T](func(out uint32) {
		record := shared.view(out, uint32(4*len(words)))
		for i, word := range words {
			little.PutUint32(record[4*i:], word)
		}
	})
}

//go:wasmexport wasmop:webhooks/admission@1.0.0#mutate
func mutate(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o uint32) uint32 {
	return answer(Guest.Admit(imports{}, true, flattened[wire.Review](a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)))
}

//go:wasmexport wasmop:webhooks/admission@1.0.0#validate
func validate(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o uint32) uint32 {
	return answer(Guest.Admit(imports{}, false, flattened[wire.Review](a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)))
}

//go:wasmexport wasmop:webhooks/conversion@1.0.0#convert
func convert(a, b, c, d, e, f uint32) uint32 {
	given := flattened[struct {
		Object     wire.JSON
		APIVersion string
		Config     wire.JSON
	}](a, b, c, d, e, f)
	return answer(Guest.Convert(imports{}, given.Object, given.APIVersion, given.Config))
}
