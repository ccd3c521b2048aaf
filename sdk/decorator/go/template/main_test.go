package main

import (
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmoptest"
)

func TestTheAnnotationGoesIntoAConfigMap(t *testing.T) {
	response, err := wasmoptest.Reconcile(t, plugin, wasmoptest.Call{
		Parent: wasmop.JSON(`{"metadata": {"name": "a", "annotations": {"example.com/message": "Hi"}}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	if message := wasmoptest.Field[string](t, response.Objects[0].Manifest, "data", "message"); message != "Hi" {
		t.Errorf("it says %q, want Hi", message)
	}
}
