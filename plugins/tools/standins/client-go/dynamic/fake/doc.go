// Package fake is imported by Helm's tests, so `go mod tidy` must find it.
package fake
