greeting: hello
node_port: 0
