// Package discovery stands in for client-go's discovery client.
package discovery

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type Interface interface {
	ServerResourcesForGroupVersion(string) (*metav1.APIResourceList, error)
}

func NewDiscoveryClientForConfig(any) (Interface, error) { return nil, errors.ErrUnsupported }
