package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// Answers are dropped, so the server may use the encoding that costs it least.
const cheapest = "application/vnd.kubernetes.protobuf, application/json"

// waves is one parent's requests. Those of a wave are sent together.
type waves [][]request

// readParents reads a file with one parent's waves on each line.
func readParents(path string) ([]job, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var jobs []job
	for lines := json.NewDecoder(file); lines.More(); {
		var parent waves
		if err := lines.Decode(&parent); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, len(jobs)+1, err)
		}
		jobs = append(jobs, parent.send)
	}
	return jobs, nil
}

func (parent waves) send(api *server) error {
	for _, wave := range parent {
		err := together(len(wave), func(index int) error { return api.send(wave[index], cheapest, io.Discard) })
		if err != nil {
			return err
		}
	}
	return nil
}
