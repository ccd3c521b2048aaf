size: 1
app: "{{ ansible_operator_meta.name }}-gallery"
web_defaults: {port: 8080, log_level: info, cache: {enabled: yes, megabytes: 64}}
settings: "{{ web_defaults | combine(web | default({}), recursive=true) }}"
albums: []
labels: "{{ {'app': app} | combine(extra_labels | default({})) }}"
