# The spec of a Greeting overrides these.
message: Hello
replicas: 1
