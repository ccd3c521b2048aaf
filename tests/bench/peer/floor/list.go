package main

import (
	"bytes"
	"net/http"
	"net/url"
)

const pageSize = "500"

func lists(paths []string) []job {
	var jobs []job
	for _, path := range paths {
		jobs = append(jobs, func(api *server) error { return list(api, path) })
	}
	return jobs
}

func list(api *server, path string) error {
	address, err := url.Parse(path)
	if err != nil {
		return err
	}
	query := address.Query()
	query.Set("limit", pageSize)
	var page bytes.Buffer
	for {
		page.Reset()
		address.RawQuery = query.Encode()
		if err := api.send(request{Method: http.MethodGet, Path: address.String()}, "application/json", &page); err != nil {
			return err
		}
		// Parsing the page would add the client's time to the server's.
		_, rest, _ := bytes.Cut(page.Bytes(), []byte(`"continue":"`))
		token, _, _ := bytes.Cut(rest, []byte(`"`))
		if len(token) == 0 {
			return nil
		}
		query.Set("continue", string(token))
	}
}
