// Package rest stands in for client-go's connection settings.
package rest

type Config struct{}
