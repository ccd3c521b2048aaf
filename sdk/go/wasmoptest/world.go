package wasmoptest

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"wasmop.dev/sdk/internal/wire"
)

// world is the host of a Call.
type world struct {
	Call
	t         testing.TB
	namespace string
	objects   []stored

	drawing sync.Mutex
	random  *rand.ChaCha8
}

func newWorld(t testing.TB, call Call, namespace string) *world {
	t.Helper()
	host := &world{Call: call, t: t, namespace: namespace, random: rand.NewChaCha8([32]byte{})}
	for _, child := range call.Children {
		host.add(child.Object, child.Health, new(clusterName(child.Cluster)))
	}
	for _, readable := range call.Readable {
		host.add(encode(t, readable), nil, nil)
	}
	return host
}

func missing[T any](what string) wire.Answer[T] {
	return wire.Refuse[T](wire.NotFound, what+" does not exist")
}

func invalid[T any](cause error) wire.Answer[T] { return wire.Refuse[T](wire.Invalid, cause.Error()) }

func (w *world) Send(whole wire.HTTPRequest) wire.Answer[wire.HTTPResponse] {
	if whole.Scheme != "http" && whole.Scheme != "https" {
		return wire.Refuse[wire.HTTPResponse](wire.Invalid, "a URL starts with http:// or https://")
	}
	if w.HTTP == nil {
		return wire.Refuse[wire.HTTPResponse](wire.Unavailable, "the Call has no HTTP handler")
	}
	request, err := http.NewRequest(whole.Method, whole.Scheme+"://"+whole.Authority+whole.Path, bytes.NewReader(whole.Body))
	if err != nil {
		return invalid[wire.HTTPResponse](err)
	}
	for _, header := range whole.Headers {
		request.Header.Add(header.Name, string(header.Value))
	}
	recorder := httptest.NewRecorder()
	w.HTTP.ServeHTTP(recorder, request)
	response := wire.HTTPResponse{Status: recorder.Code, Body: recorder.Body.Bytes()}
	for name, values := range recorder.Result().Header {
		for _, value := range values {
			response.Headers = append(response.Headers, wire.Header{Name: name, Value: []byte(value)})
		}
	}
	return wire.Answer[wire.HTTPResponse]{Ok: response}
}

func (w *world) NowMillis() uint64 { return uint64(max(w.Now.UnixMilli(), 0)) }

func (w *world) RandomBytes(count uint32) []byte {
	w.drawing.Lock()
	defer w.drawing.Unlock()
	drawn := make([]byte, count)
	w.random.Read(drawn)
	return drawn
}

func (w *world) Log(_ uint8, message string, fields []wire.LogField) { w.t.Log(message, fields) }
