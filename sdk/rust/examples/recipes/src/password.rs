use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    user: String,
}

pub fn reconcile(login: &Parent<Spec>, context: &Context) -> Result<Response> {
    Ok(Response::new().with(Object::create(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": login.name()},
        "stringData": {"user": login.spec.user, "password": context.random_text(32)},
    }))))
}

pub fn plugin() -> Plugin {
    Plugin::new("example.com/v1", "Login", reconcile).manages("", "secrets")
}
