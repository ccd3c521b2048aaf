// Package v1beta1 stands in for the CustomResourceDefinition types.
package v1beta1

// AddToScheme does nothing: the stand-in scheme lists this version already.
func AddToScheme(any) {}
