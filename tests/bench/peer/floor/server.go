package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

type server struct {
	url, authorization string
	transport          *http.Transport
	requests           atomic.Int64
}

type request struct {
	Method, Path, Type string
	Body               json.RawMessage
}

func connect(kubeconfig string) (*server, error) {
	var config struct {
		Clusters [1]struct {
			Cluster struct {
				Server    string
				Authority []byte `json:"certificate-authority-data"`
			}
		}
		Users [1]struct{ User struct{ Token string } }
	}
	text, err := os.ReadFile(kubeconfig)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return nil, fmt.Errorf("-kubeconfig: %w", err)
	}
	cluster, roots := config.Clusters[0].Cluster, x509.NewCertPool()
	roots.AppendCertsFromPEM(cluster.Authority)
	// Kept-alive HTTP/1.1 connections, one for each request under way.
	transport := &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		MaxIdleConnsPerHost: 4096,
		DisableCompression:  true,
	}
	return &server{url: cluster.Server, authorization: "Bearer " + config.Users[0].User.Token, transport: transport}, nil
}

func (s *server) send(wanted request, accept string, answer io.Writer) error {
	outgoing, err := http.NewRequest(wanted.Method, s.url+wanted.Path, bytes.NewReader(wanted.Body))
	if err != nil {
		return err
	}
	outgoing.Header = http.Header{
		"Accept":        {accept},
		"Authorization": {s.authorization},
		"Content-Type":  {wanted.Type},
		"User-Agent":    {"floor"},
	}
	s.requests.Add(1)
	response, err := s.transport.RoundTrip(outgoing)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		cause, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %q", wanted.Method, wanted.Path, response.Status, cause)
	}
	_, err = io.Copy(answer, response.Body)
	return err
}
