//! The host's own Pods: a Deployment and a disruption budget for each shard.

use serde_json::{Value, json};
use wasmop_model::rbac::webhooks_name;
use wasmop_model::reconciler::Size;

use super::Installation;
use super::installation::LABEL;

const SHARD_LABEL: &str = "wasmop.dev/shard";
/// How many shards there were when it was printed, so that those left over can be selected.
const SHARDS_LABEL: &str = "wasmop.dev/shards";
const HEALTH_PORT: u16 = 8081;
const METRICS_PORT: u16 = 8080;
const WEBHOOK_PORT: u16 = 9443;
const PUSH_PORT: u16 = 8082;
const PUSH_SECRET_FOLDER: &str = "/etc/wasmop/push";
const REQUESTED_MEMORY: u64 = 512 << 20;

pub struct Workload {
    pub image: String,
    pub image_pull_secret: Option<String>,
    /// The Secret that pushes must prove. Without one, none are heard.
    pub push_secret: Option<String>,
    pub replicas: u16,
    pub shards: u8,
    pub memory: Size,
    pub selector: Option<String>,
    /// Further flags of `wasmop run`.
    pub flags: Vec<String>,
}

impl Workload {
    pub fn objects(&self, installation: &Installation) -> Vec<Value> {
        let mut objects = Vec::from_iter(installation.serves_webhooks.then(|| service(installation)));
        if self.push_secret.is_some() {
            objects.extend(push_services(installation));
        }
        objects.extend((0..self.shards).flat_map(|shard| self.shard(installation, shard)));
        objects
    }

    /// The host's command line, from `run` on.
    pub fn arguments(&self, installation: &Installation, shard: u8) -> Vec<String> {
        let mut arguments = vec!["run".into(), "--leader-elect".into(), format!("--lease={}", installation.name)];
        arguments.extend((self.shards > 1).then(|| format!("--shard={shard}/{}", self.shards)));
        arguments.extend(self.selector.iter().map(|selector| format!("--reconcilers={selector}")));
        arguments.extend([format!("--health-addr=:{HEALTH_PORT}"), format!("--metrics-addr=:{METRICS_PORT}")]);
        arguments.extend(installation.serves_webhooks.then(|| format!("--webhook-addr=:{WEBHOOK_PORT}")));
        if self.push_secret.is_some() {
            arguments.extend([
                format!("--push-addr=:{PUSH_PORT}"),
                format!("--push-secret-file={PUSH_SECRET_FOLDER}/secret"),
                format!("--push-peer={}-peers.{}.svc:{PUSH_PORT}", installation.name, installation.namespace),
            ]);
        }
        // A volume's root belongs to root, and the host takes only a folder of its own.
        arguments.push("--cache-dir=/var/cache/wasmop".into());
        arguments.extend(self.flags.iter().cloned());
        arguments
    }

    fn shard(&self, installation: &Installation, shard: u8) -> [Value; 2] {
        // The first keeps its name and selector whatever the count, so that adding shards replaces nothing.
        let name = if shard == 0 { installation.name.clone() } else { format!("{}-shard-{shard}", installation.name) };
        let selector = json!({"matchLabels": {LABEL: installation.id(), SHARD_LABEL: shard.to_string()}});
        let mut labels = installation.labels();
        labels[SHARD_LABEL] = json!(shard.to_string());
        labels[SHARDS_LABEL] = json!(self.shards.to_string());
        let metadata = json!({"name": name, "namespace": installation.namespace, "labels": labels});
        let scraping = json!({"prometheus.io/scrape": "true", "prometheus.io/port": METRICS_PORT.to_string()});
        let deployment = json!({
            "replicas": self.replicas,
            "selector": selector,
            // A standby is ready once it has compiled the plugins, and only then does an old Pod go.
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": {
                "metadata": {"labels": labels, "annotations": scraping},
                "spec": self.pod(installation, shard, &selector),
            },
        });
        let budget = json!({"selector": selector, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        [
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment}),
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget}),
        ]
    }

    fn pod(&self, installation: &Installation, shard: u8, selector: &Value) -> Value {
        let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
            json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": selector})
        });
        let mut volumes = vec![json!({"name": "cache", "emptyDir": {}}), json!({"name": "tmp", "emptyDir": {}})];
        if let Some(name) = &self.push_secret {
            let secret = json!({"secretName": name, "items": [{"key": "secret", "path": "secret"}]});
            volumes.push(json!({"name": "push", "secret": secret}));
        }
        let mut pod = json!({
            "serviceAccountName": installation.name,
            "terminationGracePeriodSeconds": 30,
            "enableServiceLinks": false,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "topologySpreadConstraints": spread,
            // No user is named, so that OpenShift can choose one. The image has its own.
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [self.container(installation, shard)],
            "volumes": volumes,
        });
        if let Some(name) = &self.image_pull_secret {
            pod["imagePullSecrets"] = json!([{"name": name}]);
        }
        pod
    }

    fn container(&self, installation: &Installation, shard: u8) -> Value {
        let probe = |path, period, failures| {
            let get = json!({"path": path, "port": "health"});
            json!({"httpGet": get, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures})
        };
        let requested = Size(REQUESTED_MEMORY.min(self.memory.0));
        let mut ports = vec![("metrics", METRICS_PORT), ("health", HEALTH_PORT)];
        ports.extend(installation.serves_webhooks.then_some(("webhooks", WEBHOOK_PORT)));
        let mut mounts =
            vec![json!({"name": "cache", "mountPath": "/var/cache"}), json!({"name": "tmp", "mountPath": "/tmp"})];
        if self.push_secret.is_some() {
            ports.push(("pushes", PUSH_PORT));
            mounts.push(json!({"name": "push", "mountPath": PUSH_SECRET_FOLDER, "readOnly": true}));
        }
        json!({
            "name": "wasmop",
            "image": self.image,
            "args": self.arguments(installation, shard),
            "ports": Value::from_iter(ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port}))),
            "startupProbe": probe("/healthz", 2, 60),
            "livenessProbe": probe("/healthz", 10, 6),
            "readinessProbe": probe("/readyz", 5, 3),
            // No limit on CPU: compiling would be throttled, and the Lease's renewal with it.
            "resources": {
                "requests": {"cpu": "100m", "memory": requested.to_string(), "ephemeral-storage": "1Gi"},
                "limits": {"memory": self.memory.to_string()},
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": mounts,
        })
    }
}

/// Of the Pods of every shard, since each answers for all.
fn service(installation: &Installation) -> Value {
    let Installation { name, namespace, .. } = installation;
    let metadata = json!({"name": webhooks_name(name), "namespace": namespace, "labels": installation.labels()});
    let port = json!({"name": "https", "port": 443, "targetPort": "webhooks"});
    let spec = json!({"selector": {LABEL: installation.id()}, "ports": [port]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
}

/// One for an Ingress to point at, and one whose name gives the address of every Pod, ready or not.
fn push_services(installation: &Installation) -> [Value; 2] {
    let port = |number: u16| json!([{"name": "http", "port": number, "targetPort": "pushes"}]);
    let peers = json!({"ports": port(PUSH_PORT), "clusterIP": "None", "publishNotReadyAddresses": true});
    [("push", json!({"ports": port(80)})), ("peers", peers)].map(|(suffix, mut spec)| {
        let name = format!("{}-{suffix}", installation.name);
        let metadata = json!({"name": name, "namespace": installation.namespace, "labels": installation.labels()});
        spec["selector"] = json!({LABEL: installation.id()});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    })
}
