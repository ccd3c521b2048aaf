package main

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmoptest"
)

func call(service http.HandlerFunc) wasmoptest.Call {
	return wasmoptest.Call{
		Parent: wasmop.JSON(`{"metadata": {"name": "www", "namespace": "shop"}, "spec": {"address": "192.0.2.1"}}`),
		Config: Config{Endpoint: "https://dns.example.com"},
		Readable: []any{
			wasmop.JSON(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "dns"}, "data": {"token": "czNjcmV0"}}`),
		},
		HTTP: service,
	}
}

func TestTheAddressIsPublishedWithTheToken(t *testing.T) {
	var sent string
	response, err := wasmoptest.Reconcile(t, plugin, call(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		sent = request.Method + " " + request.URL.String() + " " + request.Header.Get("Authorization") + " " + string(body)
	}))
	if err != nil {
		t.Fatal(err)
	}
	if sent != "PUT https://dns.example.com/records/www.shop Bearer s3cret 192.0.2.1" || response.Status.Published != "192.0.2.1" {
		t.Errorf("sent %q and got %+v", sent, response.Status)
	}
}

func TestAMissingSecretIsWaitedFor(t *testing.T) {
	without := call(http.NotFound)
	without.Readable = nil
	_, err := wasmoptest.Reconcile(t, plugin, without)
	if failure, is := errors.AsType[*wasmop.Failure](err); !is || !failure.Permanent {
		t.Errorf("got %#v", err)
	}
}

func TestTheParentIsHeldUntilTheRecordIsGone(t *testing.T) {
	for status, want := range map[int]bool{200: true, 404: true, 503: false} {
		_, done, err := wasmoptest.Finalize(t, plugin, call(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		if done != want || (err == nil) != want {
			t.Errorf("after %d: done is %v, with the error %v", status, done, err)
		}
	}
}
