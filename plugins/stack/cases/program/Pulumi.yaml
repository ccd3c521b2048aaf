name: nginx
runtime: yaml
