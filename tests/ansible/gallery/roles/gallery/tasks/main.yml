- name: Name the albums
  set_fact:
    slugs: "{{ slugs | default([]) + [item.title | lower | regex_replace('[^a-z]+', '-')] }}"
  loop: "{{ [{'title': 'All'}] + albums }}"

- name: Count their tags
  set_fact:
    tags_used: |
      {% set counts = {} %}
      {% for album, tag in albums | subelements('tags') %}
      {%   set _ = counts.update({tag: counts.get(tag, 0) + 1}) %}
      {% endfor %}
      {{ counts }}

- name: Write the settings
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ app }}", namespace: "{{ ansible_operator_meta.namespace }}"}
      data:
        settings.yaml: "{{ settings | to_nice_yaml(indent=2) }}"
        albums.json: "{{ lookup('template', 'albums.json.j2') | to_json }}"
        tags.json: "{{ tags_used | to_nice_json }}"
        robots.txt: "{{ lookup('file', 'robots.txt') }}"
        bytes: "{{ settings.cache.megabytes * 1024 * 1024 }}"
  register: written

- name: Keep a key
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: Secret
      metadata: {name: "{{ app }}", namespace: "{{ ansible_operator_meta.namespace }}"}
      data:
        key: "{{ lookup('password', '/dev/null', seed=app) | b64encode }}"

- name: Run the gallery
  kubernetes.core.k8s:
    definition:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: "{{ app }}", namespace: "{{ ansible_operator_meta.namespace }}"}
      spec:
        replicas: "{{ size }}"
        selector: {matchLabels: "{{ labels }}"}
        template:
          metadata:
            labels: "{{ labels }}"
            annotations:
              checksum: "{{ written.result.data | to_json(sort_keys=true) | hash('sha256') }}"
              key: "{{ (query('kubernetes.core.k8s', kind='Secret', namespace=ansible_operator_meta.namespace, resource_name=app) | first).data.key | checksum }}"
          spec:
            priorityClassName: "{{ priority_class | default(omit) }}"
            containers:
              - name: web
                image: "{{ registry }}/gallery"
                env:
                  - {name: PORT, value: "{{ settings.port }}"}
                  - {name: CACHE, value: "{{ settings.cache.enabled | lower }}"}

- name: Serve it, and make thumbnails at night
  kubernetes.core.k8s:
    template: web.yaml.j2
