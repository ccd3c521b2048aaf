# The least `spec` that the API server takes, for the sample of each kind that needs one.
Pod: &pod
  containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]
Deployment: &workload
  selector: {matchLabels: {app: sample}}
  template: {metadata: {labels: {app: sample}}, spec: *pod}
StatefulSet: *workload
DaemonSet: *workload
ReplicaSet: *workload
Job: &job
  suspend: true
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: "registry.k8s.io/pause:3.10"}]}}
CronJob: {schedule: "@daily", suspend: true, jobTemplate: {spec: *job}}
Service: {ports: [{port: 80}]}
Ingress: {defaultBackend: {service: {name: sample, port: {number: 80}}}}
PersistentVolumeClaim: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
HorizontalPodAutoscaler: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sample}}
