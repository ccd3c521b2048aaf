//! The artifact of a Flux source. The Job downloads it and checks its digest.

use serde::Deserialize;
use serde_json::Value;
use wasmop_sdk::ErrorKind;

use crate::stack::{Stack, items, text};
use crate::trouble::Trouble;

pub const GROUP: &str = "source.toolkit.fluxcd.io";
pub const RESOURCES: [&str; 4] = ["gitrepositories", "ocirepositories", "buckets", "externalartifacts"];
/// With the number of digits. Each has a program in coreutils.
const ALGORITHMS: [(&str, usize); 4] = [("sha1", 40), ("sha256", 64), ("sha384", 96), ("sha512", 128)];
const LONGEST_REVISION: usize = 1024;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct FluxSource {
    source_ref: SourceRef,
    dir: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SourceRef {
    api_version: String,
    kind: String,
    name: String,
    namespace: String,
}

pub struct Artifact {
    pub url: String,
    pub revision: String,
    /// `ALGORITHM:DIGITS`
    pub digest: String,
    pub folder: String,
}

impl Artifact {
    pub fn of(stack: &Stack, source: &FluxSource) -> Result<Self, Trouble> {
        let folder = super::inner_folder("spec.fluxSource.dir", &source.dir)?;
        let object = source.source_ref.read(stack)?;
        let artifact = &object["status"]["artifact"];
        let (url, revision) = (text(&artifact["url"]), text(&artifact["revision"]));
        let problem = match digest(artifact) {
            _ if url.is_empty() => format!("has no artifact yet{}", why_unready(&object)),
            _ if !url.starts_with("http://") && !url.starts_with("https://") => {
                "has an artifact whose URL is not HTTP or HTTPS".into()
            }
            _ if revision.is_empty() || revision.len() > LONGEST_REVISION => {
                format!("has an artifact whose revision is empty or over {LONGEST_REVISION} bytes")
            }
            Some(digest) => return Ok(Self { url: url.into(), revision: revision.into(), digest, folder }),
            None => "has an artifact with no SHA digest; run Flux with --artifact-digest-algo=sha256".into(),
        };
        Err(Trouble::Source(format!("the {} {} {problem}", source.source_ref.kind, source.source_ref.name)))
    }
}

impl SourceRef {
    fn read(&self, stack: &Stack) -> Result<Value, Trouble> {
        let Self { api_version, kind, name, namespace } = self;
        if [api_version, kind, name].iter().any(|part| part.is_empty()) {
            return Err(Trouble::Spec("spec.fluxSource.sourceRef needs apiVersion, kind and name".into()));
        }
        if !["", stack.namespace()].contains(&namespace.as_str()) {
            return Err(Trouble::Spec(format!(
                "spec.fluxSource.sourceRef names the namespace {namespace}; make the {kind} in the Stack's"
            )));
        }
        match stack.context.cluster().get_kind(api_version, kind, name) {
            Ok(Some(object)) => Ok(object),
            Ok(None) => {
                Err(Trouble::Source(format!("the {kind} {name} does not exist; create it in the Stack's namespace")))
            }
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Invalid) => {
                Err(Trouble::Source(format!("spec.fluxSource.sourceRef: {}", error.message)))
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// Before its version 2, Flux gave only the digits, as `checksum`.
fn digest(artifact: &Value) -> Option<String> {
    let given = artifact["digest"].as_str().filter(|digest| !digest.is_empty()).or(artifact["checksum"].as_str())?;
    let (named, digits) = given.split_once(':').unwrap_or(("", given));
    let (algorithm, _) = ALGORITHMS
        .into_iter()
        .find(|(algorithm, length)| digits.len() == *length && ["", algorithm].contains(&named))?;
    digits.chars().all(|digit| digit.is_ascii_hexdigit()).then(|| format!("{algorithm}:{}", digits.to_lowercase()))
}

fn why_unready(source: &Value) -> String {
    let ready = items(&source["status"]["conditions"]).iter().find(|condition| condition["type"] == "Ready");
    ready.map(|ready| format!(": {}", text(&ready["message"]))).unwrap_or_default()
}
