use wasmop_sdk::prelude::*;
use wasmop_sdk::{Child, HealthState};

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    replicas: u8,
    image: String,
}

fn is_ready(pod: &Child) -> bool {
    pod.object["metadata"]["deletionTimestamp"].is_null()
        && pod.health.as_ref().is_some_and(|health| health.state == HealthState::Healthy)
}

pub fn reconcile(pool: &Parent<Spec>, context: &Context) -> Result<Response> {
    let (pods, image) = (context.children(), &pool.spec.image);
    let mut may_disrupt = pods.len() == usize::from(pool.spec.replicas) && pods.iter().all(is_ready);
    let mut response = Response::new();
    for index in 0..pool.spec.replicas {
        let name = format!("{}-{index}", pool.name());
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "annotations": {"example.com/image": image}},
            "spec": {"containers": [{"name": "main", "image": image}]},
        });
        let live = pods.iter().find(|live| live.object["metadata"]["name"] == name);
        let outdated = live.filter(|live| live.object["metadata"]["annotations"]["example.com/image"] != *image);
        response = response.with(match outdated {
            None => Object::apply(pod),
            Some(live) if may_disrupt || !is_ready(live) => {
                may_disrupt = false;
                Object::delete(pod)
            }
            Some(_) => Object::keep(pod),
        });
    }
    Ok(response)
}

pub fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Pool", reconcile).manages("", "pods")
}
