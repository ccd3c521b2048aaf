# As in Ansible, an object that is no longer mentioned stays until its Greeting goes. `state: absent` deletes one.
- name: Say the message in each ConfigMap
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ ansible_operator_meta.name }}-{{ item }}"
        namespace: "{{ ansible_operator_meta.namespace }}"
      data:
        message: "{{ message }}"
  loop: "{{ range(replicas | int) | list }}"
