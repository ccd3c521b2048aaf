// Keeps a record in a service outside the cluster, and removes it before the parent goes.
package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"wasmop.dev/sdk/wasmop"
	"wasmop.dev/sdk/wasmophttp"
)

type Spec struct {
	Address string `json:"address" format:"ipv4" description:"What the name resolves to."`
}

type Status struct {
	Published string `json:"published" description:"The address that the service holds."`
}

type Config struct {
	// The service takes PUT and DELETE at /records/NAME.NAMESPACE.
	Endpoint string `json:"endpoint"`
}

type (
	Record   = wasmop.Parent[Spec, Status]
	Response = wasmop.Response[Status]
)

func token(ctx *wasmop.Context) (string, error) {
	var secret struct{ Data map[string][]byte }
	found, err := ctx.Cluster().Get("v1", "Secret", "dns", &secret)
	if err == nil && !found {
		err = wasmop.Permanentf("create the Secret dns, with the key token")
	}
	return string(secret.Data["token"]), err
}

func send(ctx *wasmop.Context, method string, record *Record, body string) error {
	var config Config
	if err := ctx.Config.Decode(&config); err != nil {
		return err
	}
	bearer, err := token(ctx)
	if err != nil {
		return err
	}
	url := fmt.Sprintf("%s/records/%s.%s", config.Endpoint, record.Name, record.Namespace)
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := wasmophttp.Client(ctx).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	alreadyGone := method == http.MethodDelete && response.StatusCode == http.StatusNotFound
	if response.StatusCode >= 300 && !alreadyGone {
		return fmt.Errorf("the DNS service answered %s with %s", method, response.Status)
	}
	return nil
}

func reconcile(ctx *wasmop.Context, record *Record) (*Response, error) {
	if err := send(ctx, http.MethodPut, record, record.Spec.Address); err != nil {
		return nil, err
	}
	return &Response{Status: &Status{Published: record.Spec.Address}, RequeueAfter: time.Hour}, nil
}

func finalize(ctx *wasmop.Context, record *Record) (response *Response, done bool, err error) {
	err = send(ctx, http.MethodDelete, record, "")
	return nil, err == nil, err
}

var plugin = wasmop.Plugin[Spec, Status]{
	Name:       "dns-record",
	Version:    "0.1.0",
	APIVersion: "example.com/v1",
	Kind:       "DnsRecord",
	Permissions: wasmop.Permissions{
		Read: []wasmop.Rule{{APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{"dns"}}},
	},
	Config:    Config{},
	Reconcile: reconcile,
	Finalize:  finalize,
	Amend: func(description *wasmop.Description, settings wasmop.JSON) error {
		var config Config
		err := settings.Decode(&config)
		if config.Endpoint != "" {
			description.Permissions.HTTP = []string{config.Endpoint + "/records/*"}
		}
		return err
	},
}

func init() { wasmop.Export(plugin) }

func main() {}
