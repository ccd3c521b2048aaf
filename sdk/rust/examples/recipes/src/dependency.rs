use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    /// A ConfigMap whose key `region` says where the bucket goes.
    settings: String,
}

pub fn reconcile(site: &Parent<Spec>, context: &Context) -> Result<Response> {
    let Some(settings) = context.cluster().get_kind::<Value>("v1", "ConfigMap", &site.spec.settings)? else {
        return Ok(Response::waiting(format!("the ConfigMap {} does not exist", site.spec.settings)));
    };
    let bucket = json!({
        "apiVersion": "storage.example.com/v1", "kind": "Bucket", "metadata": {"name": site.name()},
        "spec": {"region": settings["data"]["region"]},
    });
    let announcement = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("{}-bucket", site.name())},
        "data": {"bucket": site.name()},
    });
    Ok(Response::new()
        .with(Object::apply(bucket).ready_when("self.status.phase == 'Bound'"))
        .with(Object::apply(announcement).wave(1)))
}

pub fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Site", reconcile)
        .manages("storage.example.com", "buckets")
        .manages("", "configmaps")
        .reads("", "configmaps")
}
