use wasmop_sdk::prelude::*;
use wasmop_sdk::{Cluster, Error, ErrorKind, HttpRequest, PodLogOptions, Source, SourceKind, ToolError, Tree};

use crate::{object, text, wit_name};

/// The outer error is a mistake in the script; the inner one is the host's answer.
pub fn perform(read: &Value, context: &Context) -> Result<Result<Value, Error>> {
    let (verb, query) =
        read.as_object().and_then(|read| read.iter().next()).ok_or(Failure::permanent("a read is empty"))?;
    let cluster = Option::<Cluster>::deserialize(&query["options"]["cluster"])?;
    let reader = context.cluster().on(cluster.as_ref());
    let reader = query["namespace"].as_str().map_or(reader, |namespace| reader.namespace(namespace));
    let reader = if query["options"]["managedFields"] == true { reader.with_managed_fields() } else { reader };
    let (api_version, kind) = (text(&query["apiVersion"]), text(&query["kind"]));
    let lossy = |bytes: Vec<u8>| json!(String::from_utf8_lossy(&bytes));
    Ok(match verb.as_str() {
        "get" => reader.get_kind::<Value>(api_version, kind, text(&query["name"])).map(|found| {
            let found = found.unwrap_or_default();
            let usual = found.get("data").unwrap_or(&found["spec"]);
            query["pointer"].as_str().map_or(Some(usual), |pointer| found.pointer(pointer)).cloned().unwrap_or_default()
        }),
        "list" => reader
            .list_kind::<Value>(api_version, kind, text(&query["selector"]))
            .map(|found| found.iter().map(|object| object["metadata"]["name"].clone()).collect()),
        "discover" => if query["options"]["partial"] == true { reader.discover_partial() } else { reader.discover() }
            .map(|found| found.kinds.iter().map(|served| format!("{}/{}", served.api_version, served.kind)).collect()),
        "compare" if query["health"] == true => {
            context.compare(&object(query)?).map(|found| json!(found.health.map(|health| wit_name(health.state))))
        }
        "compare" => {
            context.compare(&object(query)?).map(|found| json!({"exists": found.exists, "changed": found.changed}))
        }
        "podLog" => reader.pod_log(text(&query["pod"]), &log_part(&query["options"])?).map(Value::from),
        "http" => {
            let request = HttpRequest::new(text(&query["method"]), text(&query["url"])).body(text(&query["body"]));
            let headers = query["headers"].as_object().into_iter().flatten();
            let request = headers.fold(request, |request, (name, value)| request.header(name, text(value)));
            context.http(&request).map(|response| match query.get("header") {
                Some(wanted) => json!(response.headers.iter().find(|(name, _)| wanted == name).map(|(_, value)| value)),
                None => json!({"status": response.status, "body": lossy(response.body)}),
            })
        }
        "resolve" => context.resolve(&source(query)?, text(&query["revision"])).map(Value::from),
        "entries" => open(query, context)?
            .and_then(|tree| tree.entries(text(&query["path"]), query["recursive"] == true))
            .map(|entries| {
                entries.iter().map(|entry| json!({"path": entry.path, "kind": wit_name(entry.kind)})).collect()
            }),
        "file" => open(query, context)?.and_then(|tree| tree.read(text(&query["path"]))).map(lossy),
        "tool" => run_tool(query, context)?.map(lossy),
        other => return Err(Failure::permanent(format!("there is no read called {other}"))),
    })
}

fn log_part(options: &Value) -> Result<PodLogOptions> {
    let mut part = PodLogOptions::default();
    part.container = Option::deserialize(&options["container"])?;
    part.tail_lines = Option::deserialize(&options["tailLines"])?;
    Ok(part)
}

fn source(query: &Value) -> Result<Source> {
    let kind = [SourceKind::Chart, SourceKind::Oci].into_iter().find(|kind| wit_name(kind) == text(&query["kind"]));
    let mut source = Source::new(kind.unwrap_or(SourceKind::Git), text(&query["url"]));
    source.options = Option::deserialize(&query["options"])?.unwrap_or_default();
    Ok(source)
}

fn open(query: &Value, context: &Context) -> Result<Result<Tree, Error>> {
    if query["kind"] == "packed" {
        return Ok(Ok(Tree::packed()));
    }
    let source = source(query)?;
    Ok(context.resolve(&source, text(&query["revision"])).and_then(|resolved| context.open(&source, &resolved)))
}

fn run_tool(query: &Value, context: &Context) -> Result<Result<Vec<u8>, Error>> {
    let tree = query.get("source").map(|source| open(source, context)).transpose()?.transpose();
    Ok(tree.and_then(|tree| {
        let mounts = Vec::from_iter(tree.map(|tree| tree.at(query["mount"].as_str().unwrap_or("/src"))));
        context.run_tool(text(&query["name"]), &mounts, &query["arguments"])?.map_err(|error| {
            let message = match error {
                ToolError::Failed(message) => message,
                ToolError::Needs(urls) => format!("needs {}", urls.join(" ")),
            };
            Error { kind: ErrorKind::Invalid, message }
        })
    }))
}
