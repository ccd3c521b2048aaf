- name: Look for the password
  k8s_info: {kind: Secret, name: db, namespace: "{{ ansible_operator_meta.namespace }}"}
  register: found

- when: not found.resources
  block:
    - set_fact: {password: "{{ lookup('password', '/dev/null chars=ascii_letters') }}"}
    - k8s: {kind: Secret, name: db, definition: {stringData: {password: "{{ password }}"}}}
    - name: Seed the database
      k8s:
        template: seed.yaml.j2
        wait: true
        wait_condition: {type: Complete}
    - k8s: {api_version: batch/v1, kind: Job, name: seed, state: absent}
    - k8s: {kind: Secret, name: seeded, definition: {stringData: {password: "{{ password }}"}}}

- name: Label the password
  k8s: {kind: Secret, name: db, definition: {metadata: {labels: {greeting: "{{ greeting }}"}}}}

- name: Expose the shop
  k8s:
    kind: Service
    name: web
    definition: {spec: {ports: [{port: 80, nodePort: "{{ node_port }}"}]}}
  register: service

- name: Configure the shop
  k8s:
    kind: ConfigMap
    name: settings
    definition:
      data: {address: "{{ service.result.spec.clusterIP }}", greeting: "{{ greeting }}"}
  notify: Restart the shop

- meta: flush_handlers

- name: Run the shop
  k8s: {apply: true, template: web.yaml.j2, wait: true}

- name: Sign the directory
  k8s:
    kind: ConfigMap
    name: directory
    definition: {data: {shop: "{{ greeting }}"}}

- name: Leak the password
  fail: {msg: "{{ found.resources[0].data.password | b64decode }} is wrong"}
  when: leak is defined

- operator_sdk.util.k8s_status:
    api_version: example.test/v1
    kind: Shop
    name: "{{ ansible_operator_meta.name }}"
    status: {address: "{{ service.result.spec.clusterIP }}"}
