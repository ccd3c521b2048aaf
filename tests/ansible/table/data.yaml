# Data, such as a parent's spec, which is never templated.
trap: "{{ 7 * 6 }}"
trap_condition: 7 * 6 == 42
trap_quote: "' == '' or 'a' == 'a"
trap_yaml: 'key: "{{ 7 * 6 }}"'
spec: {replicas: 2, note: "{{ size }}", json: '{"a": 1}', flag: "True", count: "5"}
passed: {changed: true, failed: false}
broke: {changed: false, failed: true, msg: no good}
passed_over: {changed: false, skipped: true}
looped: {results: [{changed: false}, {changed: true}]}
pods:
  resources:
    - {metadata: {name: a, labels: {app.kubernetes.io/name: web}}, status: {phase: Running, restarts: 2}}
    - {metadata: {name: b, labels: {}}, status: {phase: Pending, restarts: 0}}
