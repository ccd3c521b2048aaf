- name: Take the sign down
  k8s: {kind: ConfigMap, name: sign, state: absent, wait: true}
