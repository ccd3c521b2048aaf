// Package kubernetes is imported by Helm only to put client-go's version in the build information.
package kubernetes
