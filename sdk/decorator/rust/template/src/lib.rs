use wasmop_sdk::prelude::*;

/// Returns all that an annotated Deployment should have. A child that is no longer returned is deleted.
fn reconcile(parent: &Parent, _: &Context) -> Result<Response> {
    let Some(message) = parent.annotation("example.com/message") else {
        return Ok(Response::new());
    };
    Ok(Response::new().apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("{}-message", parent.name())},
        "data": {"message": message},
    })))
}

wasmop_sdk::plugin!(Plugin::for_existing("apps/v1", "Deployment", reconcile).manages("", "configmaps"));

// Optional: it makes short calls cheaper than Rust's own allocator does.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

#[cfg(test)]
mod tests {
    use wasmop_sdk::testing::Call;

    use super::*;

    #[test]
    fn the_annotation_goes_into_a_config_map() {
        let parent = json!({"metadata": {"name": "a", "annotations": {"example.com/message": "Hi"}}});
        let objects = Call::new(plugin(), parent).reconcile().unwrap().objects;
        assert_eq!(objects[0].manifest["data"]["message"], "Hi");
    }
}
