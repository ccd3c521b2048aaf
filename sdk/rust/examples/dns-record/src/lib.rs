//! Keeps a record in a service outside the cluster, and removes it before the parent goes.

use wasmop_sdk::HttpRequest;
use wasmop_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// What the name resolves to.
    address: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Status {
    /// The address that the service holds.
    published: String,
}

#[derive(Deserialize)]
struct Config {
    /// The service's URL. It takes GET, PUT and DELETE at `/records/NAME.NAMESPACE`.
    endpoint: Option<String>,
}

/// The response's body, or None for a 404.
fn send(method: &str, record: &Parent<Spec, Status>, body: &str, context: &Context) -> Result<Option<Vec<u8>>> {
    let endpoint =
        context.config::<Config>()?.endpoint.ok_or(Failure::permanent("set config.endpoint in the Reconciler"))?;
    let url = format!("{endpoint}/records/{}.{}", record.name(), record.namespace());
    let response = context.http(&HttpRequest::new(method, url).body(body))?;
    match response.status {
        200..300 => Ok(Some(response.body)),
        404 if method != "PUT" => Ok(None),
        status => Err(Failure::transient(format!("the DNS service answered {method} with {status}"))),
    }
}

fn reconcile(record: &Parent<Spec, Status>, context: &Context) -> Result<Response<Status>> {
    let address = &record.spec.address;
    if send("GET", record, "", context)?.as_deref() != Some(address.as_bytes()) {
        send("PUT", record, address, context)?;
    }
    Ok(Response::new().status(Status { published: address.clone() }))
}

fn finalize(record: &Parent<Spec, Status>, context: &Context) -> Result<Finalization<Status>> {
    send("DELETE", record, "", context)?;
    Ok(Finalization::done())
}

wasmop_sdk::plugin!(Plugin::new("example.com/v1", "DnsRecord", reconcile).finalize(finalize).amend(
    |description, config: Config| {
        description.permissions["http"] =
            config.endpoint.iter().map(|endpoint| format!("{endpoint}/records/*")).collect();
        Ok(())
    }
));
