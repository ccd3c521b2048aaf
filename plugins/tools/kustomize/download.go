package main

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"

	"wasmop.dev/tools/guest"
)

// isFileURL tells a file from a git repository. Kustomize would try one and then the other.
func isFileURL(entry string) bool {
	address, err := url.Parse(entry)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return false
	}
	_, _, isRepository := parseRemote(entry)
	return !isRepository || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(address.Path))
}

func fileNeed(address string) guest.Need { return guest.Need{Kind: "file", URL: address} }

// downloads answers Kustomize's HTTP requests from the mounts, and records those that it cannot.
type downloads struct{ needs *guest.Needs }

func (d downloads) RoundTrip(request *http.Request) (*http.Response, error) {
	content, err := d.read(request.URL.String())
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(content))}, nil
}

func (d downloads) read(address string) ([]byte, error) {
	need := fileNeed(address)
	if !d.needs.Require(need) {
		return nil, d.needs.Err()
	}
	return guest.Read(path.Join(need.Mount(), "content"))
}
