// Package v1 stands in for the CustomResourceDefinition types.
package v1

// AddToScheme does nothing: the stand-in scheme lists this version already.
func AddToScheme(any) {}
