apiVersion: v2
name: chain
version: 1.0.0
