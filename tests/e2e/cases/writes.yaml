# Writes that run both on a real API server and on the in-memory cluster. `make api-server-tables` stores the server's
# answers to `writes` in answers.json: a refusal, or the fields of `show`, and with `owners` the managedFields.
# A row with no verb is a read, and `$NAME$` is that object's UID.
kinds:
- &map {apiVersion: v1, kind: ConfigMap}
- &secret {apiVersion: v1, kind: Secret}
- &service {apiVersion: v1, kind: Service}
- &quota {apiVersion: v1, kind: ResourceQuota}
- &namespace {apiVersion: v1, kind: Namespace}
- &deployment {apiVersion: apps/v1, kind: Deployment}
- &role {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
- &crd {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
- &thing {apiVersion: example.com/v1, kind: Thing}
writes:
# Names, field names and types.
- {of: *map, name: My_Config, apply: {}}
- {of: *service, name: 1a, apply: {spec: {ports: [{port: 80}]}}}
- {of: *namespace, name: a.b, apply: {}}
- {of: *namespace, name: A, apply: {}}
- {of: *role, name: "My:Role", apply: {}}
- {of: *map, name: a, apply: {data: {a: 1}}}
- {of: *map, name: a, apply: {metadata: {namespace: default}, data: {a: true}}}
- {of: *map, name: a, apply: {data: {a: {x: 1.5}}}}
- {of: *map, name: a, apply: {data: {a: [1]}}}
- {of: *map, name: a, apply: {dta: {a: b}}}
- {of: *map, name: a, apply: {data: [1]}}
- {of: *map, name: a, apply: {immutable: x}}
- {of: *map, name: a, apply: {data: {a/b: c}}}
- {of: *map, name: a, apply: {metadata: {labels: {a: b c}}}}
- {of: *map, name: a, apply: {metadata: {labels: {a: 1}}}}
- {of: *map, name: a, apply: {metadata: {labels: {a b: c}}}}
- {of: *map, name: a, apply: {metadata: {labels: {a/b/c: d}}}}
- {of: *map, name: a, apply: {metadata: {labels: {A_/b: c}}}}
- {of: *map, name: a, apply: {metadata: {annotations: {a b: c}}}}
- {of: *map, name: a, apply: {metadata: {finalizers: [a b]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: "80"}]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80}, {port: 80}]}}}
- {of: *service, name: a, apply: {spec: {ports: {port: 80}}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, prt: 1}]}}}
- {of: *secret, name: a, apply: {stringData: {a: b}}, show: [/data, /stringData]}
# Numbers, ports and quantities.
- {of: *deployment, name: a, apply: {spec: {replicas: 1.5}}}
- {of: *deployment, name: a, apply: {spec: {template: {spec: {activeDeadlineSeconds: 1.5}}}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, targetPort: {a: 1}}]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, targetPort: [1]}]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, targetPort: true}]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, targetPort: 1.5}]}}}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80, targetPort: http}]}}, dryRun: true}
- {of: *deployment, name: a, apply: {spec: {template: {spec: {containers: [{name: a, resources: {limits: {memory: 1GB}}}]}}}}}
- {of: *quota, name: a, apply: {metadata: {namespace: default}, spec: {hard: {memory: 1 Gi}}}}
- {of: *quota, name: a, apply: {spec: {hard: {memory: 1K}}}}
- {of: *quota, name: a, apply: {spec: {hard: {memory: 1mi}}}}
- {of: *quota, name: a, apply: {spec: {hard: {memory: ""}}}}
- {of: *quota, name: a, apply: {spec: {hard: {memory: true}}}}
- {of: *quota, name: a, apply: {spec: {hard: {memory: {a: 1}}}}}
- {of: *quota, name: a, apply: {spec: {hard: {cpu: 0.5, memory: 1.5Gi, pods: "1e3", limits.cpu: +.5m, limits.memory: " 1E ", requests.cpu: 1., requests.memory: Gi}}}, dryRun: true}
- {of: *quota, name: a, create: {spec: {hard: {memory: 1GB}}}, onlyCode: true}
- {of: *quota, name: a, apply: {spec: {hard: {memory: 1G}}}}
- {of: *quota, name: a, merge: {spec: {hard: {memory: 1GB}}}, onlyCode: true}
# Conditions.
- {of: *map, name: a, apply: {metadata: {uid: x}}}
- {of: *map, name: a, merge: {}}
- {of: *map, name: a, apply: {data: {a: b}}, dryRun: true, show: [/data]}
- {of: *map, name: a}
- {of: *map, name: a, apply: {metadata: {resourceVersion: "1", labels: {}}, data: {a: null, b: c}}, show: [/data, /metadata/labels, /metadata/generation], owners: true}
- {of: *map, name: a, apply: {metadata: {resourceVersion: "1"}}}
- {of: *map, name: a, merge: {metadata: {resourceVersion: "1"}}}
- {of: *map, name: a, apply: {metadata: {uid: x}}}
- {of: *map, name: a, create: {}}
- {of: *map, name: a, delete: {uid: x}, onlyCode: true}
- {of: *map, name: a, delete: {resourceVersion: "1"}, onlyCode: true}
# Who owns what.
- {of: *map, name: a, apply: {metadata: {uid: $a$}, data: {b: c, shared: x, taken: x}}, show: [/data], owners: true}
- {of: *map, name: a, by: second, apply: {data: {shared: x, taken: z}}, show: [/data], owners: true}
- {of: *map, name: a, by: editor, merge: {metadata: {labels: {x: "1"}}, data: {b: edited, added: x}}, owners: true}
- {of: *map, name: a, apply: {data: {b: c}}, show: [/data], owners: true}
- {of: *map, name: a, by: editor, merge: {data: {b: null}, unknown: 1}, show: [/data, /unknown], owners: true}
- {of: *map, name: a, by: editor, merge: {metadata: {managedFields: [{manager: first, operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:data": {"f:added": {}, "f:taken": {}}}}]}}, owners: true}
- {of: *map, name: a, apply: {data: {taken: z}}, show: [/data], owners: true}
- {of: *service, name: a, apply: {spec: {ports: [{port: 80}], selector: {a: b}}}, owners: true}
- {of: *service, name: a, apply: {spec: {ports: [{port: 81}], selector: {c: d}}}, show: [/spec/selector], owners: true}
- {of: *map, name: fixed, apply: {immutable: true}}
- {of: *map, name: fixed, apply: {immutable: true, data: {a: b}}}
# Generations and the status of a built-in kind.
- {of: *deployment, name: a, apply: {spec: {selector: {matchLabels: {a: c}}, template: &pod {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}}
- {of: *deployment, name: a, apply: {spec: &spec {selector: {matchLabels: {a: b}}, template: *pod}, status: {replicas: 1}}, show: [/metadata/generation, /status/replicas], owners: true}
- {of: *deployment, name: a, apply: {metadata: {labels: {a: b}}, spec: *spec}, show: [/metadata/generation]}
- {of: *deployment, name: a, apply: {metadata: {annotations: {a: b}}, spec: *spec}, show: [/metadata/generation, /metadata/labels]}
- {of: *deployment, name: a, status: {replicas: 2}, show: [/metadata/generation, /status/replicas]}
- {of: *deployment, name: a, merge: {spec: {replicas: 3}, status: {replicas: 3}}, show: [/metadata/generation, /status/replicas]}
- {of: *deployment, name: a, merge: {spec: {selector: {matchLabels: {a: c}}, template: {metadata: {labels: {a: c}}}}}}
# Finalizers.
- {of: *map, name: held, apply: {metadata: {finalizers: [a.b/one, a.b/two]}}, owners: true}
- {of: *map, name: held, by: second, apply: {metadata: {finalizers: [a.b/three]}}, show: [/metadata/finalizers]}
- {of: *map, name: held, apply: {metadata: {finalizers: [a.b/two]}}, show: [/metadata/finalizers]}
- {of: *map, name: held, delete: {}}
- {of: *map, name: held, show: [/metadata/deletionGracePeriodSeconds]}
- {of: *map, name: held, merge: {metadata: {finalizers: [a.b/two, a.b/new]}}}
- {of: *map, name: held, merge: {metadata: {finalizers: null}}}
- {of: *map, name: held}
# A custom kind.
- of: *crd
  name: things.example.com
  apply:
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Thing, plural: things}
      versions:
      - name: v1
        served: true
        storage: true
        subresources: {status: {}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec: &part
                type: object
                properties:
                  count: {type: integer, minimum: 1, maximum: 5}
                  text: {type: string, minLength: 2, maxLength: 3, pattern: ^a}
                  choice: {type: string, enum: [a, b]}
                  time: {type: string, format: date-time}
                  set: {type: array, items: {type: string}, minItems: 1, maxItems: 2, x-kubernetes-list-type: set}
                  inner: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer, default: 1}}}
                  open: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  rising:
                    type: integer
                    x-kubernetes-validations: [{rule: self > 1, message: too small}, {rule: self >= oldSelf}]
              status: *part
- {of: *thing, name: a, apply: {spec: {rising: 3, open: {a: {b: [1]}}}}, show: [/spec, /metadata/generation], owners: true}
- {of: *thing, name: a, status: {count: many}}
- {of: *thing, name: a, status: {count: 0}}
- {of: *thing, name: a, status: {count: 6}}
- {of: *thing, name: a, status: {text: 1}}
- {of: *thing, name: a, status: {text: a}}
- {of: *thing, name: a, status: {text: aaaa}}
- {of: *thing, name: a, status: {text: bb}}
- {of: *thing, name: a, status: {choice: c}}
- {of: *thing, name: a, status: {time: soon}}
- {of: *thing, name: a, status: {set: []}}
- {of: *thing, name: a, status: {set: [a, b, c]}}
- {of: *thing, name: a, status: {set: [a, a]}}
- {of: *thing, name: a, status: {inner: {}}}
- {of: *thing, name: a, status: {rising: 0}}
- {of: *thing, name: a, status: {count: 2, unknown: 1}, show: [/status, /metadata/generation], owners: true}
- {of: *thing, name: a, merge: {spec: {count: 0}}}
- {of: *thing, name: a, merge: {spec: {rising: 2}}}
- {of: *thing, name: a, merge: {spec: {unknown: 1}}, show: [/spec, /metadata/generation]}
- {of: *thing, name: a, by: editor, merge: {spec: {set: [a], inner: {name: a}}}, show: [/spec, /metadata/generation], owners: true}
- {of: *thing, name: a, apply: {spec: {count: many}}}
- {of: *thing, name: a, apply: {spec: {unknown: 1}}}
- {of: *thing, name: a, apply: {spec: {set: [a, a]}}}
- {of: *thing, name: a, apply: {spec: {set: [b]}}, show: [/spec, /metadata/generation], owners: true}
# Selectors.
- {of: *map, name: b, apply: {metadata: {labels: {x: "2", empty: ""}}}}
- {of: *map, list: "x>1"}
- {of: *map, list: "x < 2"}
- {of: *map, list: "x,!empty"}
- {of: *map, list: "empty="}
- {of: *map, list: "empty=,x"}
- {of: *map, list: "empty in ()"}
- {of: *map, list: "empty in (,)"}
- {of: *map, list: "empty in (a,,b)"}
- {of: *map, list: "empty in (a,,)", onlyCode: true}
- {of: *map, list: "empty in (a,,,)"}
- {of: *map, list: "x, in notin (in)"}
- {of: *map, list: "x,", onlyCode: true}
- {of: *map, list: "x=a/b", onlyCode: true}
- {of: *map, list: "-x", onlyCode: true}
- {of: *map, list: "a/b/c", onlyCode: true}
- {of: *map, list: "x>-1", onlyCode: true}
- {of: *map, list: "x>=1", onlyCode: true}
- {of: *map, list: "x= =1", onlyCode: true}
- {of: *map, list: "!x=1", onlyCode: true}

# The real collector takes its time, so each read here says what it `becomes`.
garbage:
- {of: *map, name: one, apply: {}}
- {of: *map, name: two, apply: {}}
- {of: *map, name: child, apply: {metadata: {ownerReferences: [&one {<<: *map, name: one, uid: $one$}]}}}
- {of: *map, name: grandchild, apply: {metadata: {ownerReferences: [{<<: *map, name: child, uid: $child$}]}}}
- {of: *map, name: shared, apply: {metadata: {ownerReferences: [*one, {<<: *map, name: two, uid: $two$}]}}}
- {of: *map, name: one, delete: {}}
- {of: *map, name: grandchild, becomes: absent}
- {of: *map, name: shared, becomes: {}}
- {of: *map, name: two, delete: {propagation: orphan}}
- {of: *map, name: two, becomes: absent}
- {of: *map, name: shared, show: [/metadata/ownerReferences], becomes: {/metadata/ownerReferences: null}}
- {of: *map, name: slow, apply: {metadata: {finalizers: [a.b/c], ownerReferences: [{<<: *map, name: shared, uid: $shared$, blockOwnerDeletion: true}]}}}
- {of: *map, name: shared, delete: {propagation: foreground}}
- {of: *map, name: slow, show: [/metadata/deletionGracePeriodSeconds], becomes: {/metadata/deletionGracePeriodSeconds: 0}}
- {of: *map, name: shared, show: [/metadata/finalizers], becomes: {/metadata/finalizers: [foregroundDeletion]}}
- {of: *map, name: slow, merge: {metadata: {finalizers: null}}}
- {of: *map, name: shared, becomes: absent}
