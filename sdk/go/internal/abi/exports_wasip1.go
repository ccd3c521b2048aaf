package abi

import "wasmop.dev/sdk/internal/wire"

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
	return answer(Guest.Reconcile(imports{}, request(a, b, c, d, e, f, g, h, i, j, k)))
}

//go:wasmexport wasmop:plugin/reconciler@1.0.0#finalize
func finalize(a, b, c, d, e, f, g, h, i, j, k uint32) uint32 {
	return answer(Guest.Finalize(imports{}, request(a, b, c, d, e, f, g, h, i, j, k)))
}

// Each parameter of a flattened request is one 32-bit word of the record in memory.
func request(words ...uint32) wire.Request {
	return cross[wire.Request](func(out uint32) {
		record := shared.view(out, uint32(4*len(words)))
		for i, word := range words {
			little.PutUint32(record[4*i:], word)
		}
	})
}
