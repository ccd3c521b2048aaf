use wasmop_sdk::Rule;
use wasmop_sdk::prelude::*;

pub fn reconcile(secret: &Parent, context: &Context) -> Result<Response> {
    let Some(selector) = secret.annotation("example.com/copy-to").filter(|selector| !selector.is_empty()) else {
        return Ok(Response::new());
    };
    let original = context.parent_json();
    let mut response = Response::new();
    for namespace in context.cluster().list_kind::<Parent>("v1", "Namespace", selector)? {
        if namespace.name() == secret.namespace() || namespace.metadata.deletion_timestamp.is_some() {
            continue;
        }
        let copy = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace.name(), "name": secret.name()},
            "type": original["type"], "data": original["data"],
        });
        response = response.with(Object::apply(copy).optional(true));
    }
    Ok(response)
}

pub fn plugin() -> Plugin {
    Plugin::for_existing("v1", "Secret", reconcile)
        .manages_rule(Rule::new("", "secrets").namespace("*"))
        .reads_rule(Rule::new("", "namespaces").cluster_scoped())
}
