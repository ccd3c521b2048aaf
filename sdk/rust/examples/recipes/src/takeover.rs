use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    user: String,
}

pub fn reconcile(account: &Parent<Spec>, context: &Context) -> Result<Response> {
    let mut secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": account.name()},
        "stringData": {"user": account.spec.user},
    });
    let live = context.child_of_kind::<Value>("v1", "Secret", account.name())?.unwrap_or_default();
    match live["data"].get("password") {
        Some(password) => secret["data"] = json!({"password": password}),
        None => secret["stringData"]["password"] = json!(context.random_text(32)),
    }
    Ok(Response::new().with(Object::apply(secret).adopt(true).replaces("old-operator")))
}

pub fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Account", reconcile).manages("", "secrets")
}
