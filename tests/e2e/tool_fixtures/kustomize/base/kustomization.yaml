resources: [workloads.yaml]
configMapGenerator:
  - name: settings
    literals: [MODE=base, "GREETING=grüß <dich> & tschüss"]
    envs: [settings.env]
