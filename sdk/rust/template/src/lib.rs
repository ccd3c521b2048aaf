use wasmop_sdk::prelude::*;

// The CRD is made from these types, and their doc comments become its descriptions.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    /// What to say.
    message: String,
    /// How many ConfigMaps say it.
    #[schemars(range(max = 100))]
    replicas: u32,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            message: "Hello".into(),
            replicas: 1,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Status {
    /// How many ConfigMaps there should be.
    config_maps: u32,
}

/// Returns all that a Greeting should have. A child that is no longer returned is deleted.
fn reconcile(parent: &Parent<Spec, Status>, _: &Context) -> Result<Response<Status>> {
    let mut response = Response::new();
    for index in 0..parent.spec.replicas {
        response = response.apply(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("{}-{index}", parent.name())},
            "data": {"message": parent.spec.message},
        }));
    }
    let config_maps = parent.spec.replicas;
    Ok(response.status(Status { config_maps }))
}

wasmop_sdk::plugin!(Plugin::new("example.com/v1", "Greeting", reconcile).manages("", "configmaps"));

// Optional: it makes short calls cheaper than Rust's own allocator does.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

#[cfg(test)]
mod tests {
    use wasmop_sdk::testing::Call;

    use super::*;

    #[test]
    fn each_replica_gets_a_config_map() {
        let parent = json!({"metadata": {"name": "a"}, "spec": {"message": "Hi", "replicas": 2}});
        let objects = Call::new(plugin(), parent).reconcile().unwrap().objects;
        assert_eq!(objects.len(), 2);
        assert_eq!(objects[1].manifest["metadata"]["name"], "a-1");
        assert_eq!(objects[1].manifest["data"]["message"], "Hi");
    }
}
