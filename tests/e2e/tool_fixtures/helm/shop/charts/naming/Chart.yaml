apiVersion: v2
name: naming
version: 1.0.0
type: library
