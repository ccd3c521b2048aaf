// A plugin that strains the Go SDK's side of the ABI, with the collector running all the time.
package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmophttp"
)

type Spec struct {
	Job   string `json:"job"`
	Text  string `json:"text,omitempty"`
	Times int    `json:"times,omitempty"`
}

func reconcile(ctx *wasmop.Context, parent *wasmop.Parent[Spec, struct{}]) (*wasmop.Response[struct{}], error) {
	result, err := work(ctx, parent.Spec)
	runtime.GC()
	return &wasmop.Response[struct{}]{Objects: []wasmop.Object{{Manifest: wasmop.Map{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": wasmop.Map{"name": "result"},
		"data": wasmop.Map{"result": result},
	}}}}, err
}

func work(ctx *wasmop.Context, spec Spec) (string, error) {
	switch spec.Job {
	case "echo":
		return spec.Text, nil
	case "digest":
		return digest(spec.Text), nil
	case "read":
		var all []struct{}
		if err := ctx.Cluster().List("v1", "ConfigMap", "", &all); err != nil {
			return "", err
		}
		return together(spec.Times, func(i int) (string, error) {
			var object struct{ Data struct{ Text string } }
			_, err := ctx.Cluster().Get("v1", "ConfigMap", fmt.Sprint("c", i%len(all)), &object)
			return digest(object.Data.Text), err
		})
	case "fetch":
		return together(spec.Times, func(i int) (string, error) {
			response, err := wasmophttp.Client(ctx).Get(fmt.Sprint(spec.Text, "?", i))
			if err != nil {
				return err.(*url.Error).Err.Error(), nil
			}
			body, err := io.ReadAll(response.Body)
			return string(body), err
		})
	case "malformed":
		ctx.Log.Info("logged \xff", "key\xff", "value\xff")
		return "", fmt.Errorf("failed \xff")
	case "library":
		return strings.Repeat("x", -spec.Times), nil // the library panic
	case "goroutine":
		go func() { panic("in a goroutine") }()
		time.Sleep(time.Minute)
	}
	return "", nil
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// together shares the steps among goroutines, and gives their results or errors, one a line.
func together(count int, step func(i int) (string, error)) (string, error) {
	const workers = 3
	results := make([]string, count)
	var group sync.WaitGroup
	for first := range workers {
		group.Go(func() {
			for i := first; i < count; i += workers {
				result, err := step(i)
				if results[i] = result; err != nil {
					results[i] = err.Error()
				}
				runtime.Gosched()
			}
		})
	}
	group.Wait()
	return strings.Join(results, "\n"), nil
}

func init() {
	debug.SetGCPercent(5)
	wasmop.Export(wasmop.Plugin[Spec, struct{}]{
		Name: "go-stress", APIVersion: "example.com/v1", Kind: "Stress", Reconcile: reconcile,
	})
}

func main() {}
