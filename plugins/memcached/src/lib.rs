//! Memcached: a Deployment of memcached.

use wasmop_sdk::prelude::*;
use workload::{Deployment, Scale};

const DEFAULT_IMAGE: &str = "docker.io/memcached:1.4.36-alpine";

#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// How many Pods to run.
    #[serde(default = "one")]
    #[schemars(range(max = i32::MAX))]
    size: u32,
    /// An image with the `memcached` program.
    image: Option<String>,
}

fn one() -> u32 {
    1
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    image: Option<String>,
    /// Take over the Deployment of the original operator.
    adopt: bool,
}

fn reconcile(memcached: &Parent<Spec, Scale>, context: &Context) -> Result<Response<Scale>> {
    let config = context.config::<Config>()?;
    let name = format!("{}-memcached", memcached.name());
    let live = Deployment::observe(context, &name, config.adopt)?;
    let labels = live.pod_labels("memcached", memcached.name());
    let container = json!({
        "name": "memcached",
        "image": memcached.spec.image.as_deref().or(config.image.as_deref()).unwrap_or(DEFAULT_IMAGE),
        "command": ["memcached", "-m=64", "-o", "modern", "-v"],
        "ports": [{"containerPort": 11211}],
    });
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {
            "replicas": memcached.spec.size,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    Ok(Response::new().with(Object::apply(deployment).adopt(config.adopt)).status(live.scale(&labels)))
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    Plugin::new("cache.example.com/v1alpha1", "Memcached", reconcile)
        .crd(Scale::declare)
        .config::<Config>()
        .manages("apps", "deployments")
        .reads("apps", "deployments")
);

#[cfg(test)]
mod tests {
    use wasmop_sdk::testing::Call;

    use super::*;

    fn deployment(name: &str) -> Value {
        let response = Call::new(plugin(), json!({"metadata": {"name": name}})).reconcile().unwrap();
        response.objects[0].manifest.clone()
    }

    #[test]
    fn long_names_get_distinct_labels_that_fit() {
        let [first, second] = ["a", "b"].map(|end| {
            let deployment = deployment(&format!("{}{end}", "x".repeat(100)));
            deployment["spec"]["selector"]["matchLabels"]["app.kubernetes.io/instance"].as_str().unwrap().to_owned()
        });
        assert_ne!(first, second);
        assert_eq!(first.len(), 63);
    }

    #[test]
    fn its_crd_follows_the_api_group_it_is_mapped_under() {
        let description = plugin().describe(Some(("cache.huachiting/v1alpha1", "Memcached")), &json!({})).unwrap();
        assert_eq!(description.crds[0]["metadata"]["name"], "memcacheds.cache.huachiting");
    }
}
