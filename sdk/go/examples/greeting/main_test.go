package main

import (
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmoptest"
)

func TestAnOldGreetingIsConvertedAndDefaulted(t *testing.T) {
	old := wasmop.JSON(`{"apiVersion":"example.com/v1alpha1","spec":{"name":"Ada Lovelace"}}`)
	own, err := wasmoptest.Convert(t, plugin, wasmoptest.Call{Parent: old}, "example.com/v1")
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := wasmoptest.Mutate(t, plugin, wasmoptest.Call{Parent: own})
	if spec := wasmoptest.Field[Spec](t, verdict.Object, "spec"); err != nil || spec != (Spec{"Ada", "Lovelace", "en"}) {
		t.Errorf("got %+v, %v", spec, err)
	}
	back, err := wasmoptest.Convert(t, plugin, wasmoptest.Call{Parent: verdict.Object}, "example.com/v1alpha1")
	if err != nil || string(back) != string(old) {
		t.Errorf("got %s, %v", back, err)
	}
}

func TestAnEmptyFirstNameIsRefused(t *testing.T) {
	verdict, err := wasmoptest.Validate(t, plugin, wasmoptest.Call{Parent: wasmop.JSON(`{"spec": {"first": ""}}`)})
	if err != nil || verdict.Refusal == "" {
		t.Errorf("got %+v, %v", verdict, err)
	}
}
