package main

import (
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmoptest"
)

func TestEachReplicaIsAConfigMapWithTheMessage(t *testing.T) {
	response, err := wasmoptest.Reconcile(t, plugin, wasmoptest.Call{
		Parent: wasmop.JSON(`{"metadata": {"name": "a"}, "spec": {"message": "Hi", "replicas": 2}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(response.Objects) != 2 {
		t.Fatalf("got %d objects, want 2", len(response.Objects))
	}
	for i, want := range []string{"a-0", "a-1"} {
		manifest := response.Objects[i].Manifest
		name := wasmoptest.Field[string](t, manifest, "metadata", "name")
		message := wasmoptest.Field[string](t, manifest, "data", "message")
		if name != want || message != "Hi" {
			t.Errorf("%s says %q, want %s to say Hi", name, message, want)
		}
	}
}
