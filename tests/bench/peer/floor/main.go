// Floor sends prepared requests to an API server and does nothing else, so its time is the server's.
//
//	floor -kubeconfig FILE [-concurrency N] send REQUESTS
//	floor -kubeconfig FILE list PATH...
//
// It prints a timing as JSON, and fails on any refusal.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

type timing struct {
	Seconds  float64   `json:"seconds"`
	Requests int64     `json:"requests"`
	Each     []float64 `json:"each"`
}

type job func(*server) error

func main() {
	kubeconfig := flag.String("kubeconfig", "", "a kubeconfig in JSON, with one cluster and one token")
	concurrency := flag.Int("concurrency", 16, "how many parents or lists are under way at once")
	flag.Parse()
	if err := run(*kubeconfig, max(*concurrency, 1), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func run(kubeconfig string, concurrency int, arguments []string) error {
	jobs, err := jobsOf(arguments)
	if err != nil {
		return err
	}
	api, err := connect(kubeconfig)
	if err != nil {
		return err
	}
	took, err := timeJobs(api, jobs, concurrency)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(took)
}

func jobsOf(arguments []string) ([]job, error) {
	switch {
	case len(arguments) == 2 && arguments[0] == "send":
		return readParents(arguments[1])
	case len(arguments) > 1 && arguments[0] == "list":
		return lists(arguments[1:]), nil
	}
	return nil, errors.New("give `send REQUESTS` or `list PATH...`")
}

func timeJobs(api *server, jobs []job, concurrency int) (timing, error) {
	each := make([]float64, len(jobs))
	var taken atomic.Int64
	began := time.Now()
	err := together(concurrency, func(int) error {
		for index := taken.Add(1) - 1; index < int64(len(jobs)); index = taken.Add(1) - 1 {
			start := time.Now()
			if err := jobs[index](api); err != nil {
				return err
			}
			each[index] = time.Since(start).Seconds()
		}
		return nil
	})
	return timing{time.Since(began).Seconds(), api.requests.Load(), each}, err
}

func together(count int, work func(index int) error) error {
	failures := make([]error, count)
	var group sync.WaitGroup
	for index := range count {
		group.Go(func() { failures[index] = work(index) })
	}
	group.Wait()
	return errors.Join(failures...)
}
