apiVersion: v2
name: "my-plugin"
version: 0.1.0
