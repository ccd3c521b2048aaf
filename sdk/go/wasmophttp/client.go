// Package wasmophttp gives a plugin an HTTP client. It is a package of its own because net/http
// more than doubles the size of a plugin.
package wasmophttp

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"wasmop.dev/sdk/internal/wire"
	"wasmop.dev/sdk/wasmop"
)

// Client reaches the URLs of the Reconciler's http grant. A request that gets no response fails
// with a wrapped [wasmop.Error].
//
// The host makes the connection, follows redirects and limits size and time, so bodies are whole
// and a request cannot be cancelled once it is sent. The client's Transport can be wrapped, or
// handed to a library.
func Client(ctx *wasmop.Context) *http.Client {
	return &http.Client{Transport: transport{wire.HostOf(ctx)}}
}

type transport struct{ host wire.Host }

// The host owns the connection, and wasi:http refuses a request that has one of these.
var hopByHop = []string{
	"connection", "host", "http2-settings", "keep-alive", "proxy-authenticate", "proxy-authorization",
	"proxy-connection", "transfer-encoding", "upgrade",
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	whole := wire.HTTPRequest{
		Method:    cmp.Or(request.Method, http.MethodGet),
		Scheme:    request.URL.Scheme,
		Authority: request.URL.Host,
		Path:      request.URL.RequestURI(),
	}
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if whole.Body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		if slices.Contains(hopByHop, strings.ToLower(name)) {
			continue
		}
		for _, value := range request.Header[name] {
			whole.Headers = append(whole.Headers, wire.Header{Name: name, Value: []byte(value)})
		}
	}

	answer := t.host.Send(whole)
	if answer.Case == wire.Failed {
		return nil, &wasmop.Error{Kind: wasmop.ErrorKind(answer.Err.Kind), Message: answer.Err.Message}
	}
	response := &http.Response{
		Status:        fmt.Sprintf("%d %s", answer.Ok.Status, http.StatusText(answer.Ok.Status)),
		StatusCode:    answer.Ok.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{},
		Body:          io.NopCloser(bytes.NewReader(answer.Ok.Body)),
		ContentLength: int64(len(answer.Ok.Body)),
		Request:       request,
	}
	for _, header := range answer.Ok.Headers {
		response.Header.Add(header.Name, string(header.Value))
	}
	return response, nil
}
