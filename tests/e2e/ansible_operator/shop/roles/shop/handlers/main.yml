- name: Restart the shop
  k8s:
    kind: Pod
    namespace: "{{ ansible_operator_meta.namespace }}"
    label_selectors: [app=web]
    state: absent
