// Package dynamic stands in for client-go's dynamic client.
package dynamic

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type Interface interface {
	Resource(schema.GroupVersionResource) NamespaceableResourceInterface
}

type NamespaceableResourceInterface interface {
	ResourceInterface
	Namespace(string) ResourceInterface
}

type ResourceInterface interface {
	Get(context.Context, string, metav1.GetOptions) (runtime.Unstructured, error)
	List(context.Context, metav1.ListOptions) (runtime.Unstructured, error)
}

func NewForConfig(any) (Interface, error) { return nil, errors.ErrUnsupported }
