use wasmop_sdk::prelude::*;

pub fn reconcile(deployment: &Parent, _: &Context) -> Result<Response> {
    let Ok(port @ 1..) = deployment.annotation("example.com/expose").unwrap_or_default().parse::<u16>() else {
        return Err(Failure::permanent("the annotation example.com/expose must be a port, such as \"8080\""));
    };
    Ok(Response::new().apply(json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": deployment.name()},
        "spec": {"selector": deployment.spec["template"]["metadata"]["labels"], "ports": [{"port": port}]},
    })))
}

pub fn plugin() -> Plugin {
    Plugin::for_existing("apps/v1", "Deployment", reconcile).manages("", "services")
}
