//! Filters for JSON, YAML, Base64 and digests.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use minijinja::Value;
use sha2::Digest;

use super::Filter;
use super::text::with_sorted_keys;
use crate::arguments::Arguments;
use crate::error::{Error, Result, fail};
use crate::python::literal::Literal;
use crate::python::types::{Python, bounded};
use crate::{json, yaml};

/// The namespace of Ansible's UUIDs.
const UUID_NAMESPACE: &str = "361e6d51-faec-444a-9079-341386da8e2e";

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "to_json" => |value, arguments| to_json(value, arguments, Value::from(()), false).map(Value::from),
        "to_nice_json" => |value, arguments| to_json(value, arguments, Value::from(4), true).map(Value::from),
        "tojson" => |value, arguments| {
            let text = to_json(value, arguments, Value::from(()), true)?;
            Ok(Value::from(
                text.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026").replace('\'', "\\u0027"),
            ))
        },
        "from_json" => |value, _| match value.downcast_object_ref::<Literal>() {
            Some(_) => Ok(value.clone()),
            None if value.as_str().is_some() || value.is_number() => json::parse(&value.text()?),
            None => Err(value.expected("a string")),
        },
        "to_yaml" => |value, arguments| to_yaml(value, arguments, 2, Value::from(())),
        "to_nice_yaml" => |value, arguments| to_yaml(value, arguments, 4, Value::from(false)),
        "from_yaml" => |value, _| match value.as_str() {
            Some(text) => Ok(yaml::load(text).map_err(with_line)?.to_value()),
            None => Ok(value.clone()),
        },
        "from_yaml_all" => {
            |value, _| match value.as_str().is_some() || value.downcast_object_ref::<Literal>().is_some() {
                true => {
                    Ok(yaml::load_all(&value.text()?).map_err(with_line)?.iter().map(yaml::Node::to_value).collect())
                }
                false => Ok(value.clone()),
            }
        }
        "b64encode" => |value, arguments| {
            only_utf_8(arguments)?;
            Ok(Value::from(STANDARD.encode(bytes(value)?)))
        },
        "b64decode" => |value, arguments| {
            only_utf_8(arguments)?;
            // Python passes over what is not in the alphabet.
            let digits: String =
                value.text()?.chars().filter(|c| c.is_ascii_alphanumeric() || "+/".contains(*c)).collect();
            let decoded = STANDARD_NO_PAD.decode(digits).map_err(|_| Error::new("the text is not Base64"))?;
            Ok(String::from_utf8(decoded).map_or_else(|error| Value::from_bytes(error.into_bytes()), Value::from))
        },
        "hash" => |value, arguments| digest(&arguments.bind(["hashtype"])?[0].text_or("sha1")?, value).map(Value::from),
        "checksum" | "sha1" => |value, _| digest("sha1", value).map(Value::from),
        "md5" => |value, _| digest("md5", value).map(Value::from),
        "to_uuid" => |value, arguments| {
            let namespace = arguments.bind(["namespace"])?[0].text_or(UUID_NAMESPACE)?.replace('-', "");
            let namespace =
                u128::from_str_radix(&namespace, 16).map_err(|_| Error::new("the namespace is not a UUID"))?;
            let mut hash = sha1::Sha1::digest([&namespace.to_be_bytes()[..], &bytes(value)?].concat());
            (hash[6], hash[8]) = (hash[6] & 0x0f | 0x50, hash[8] & 0x3f | 0x80);
            Ok(Value::from([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&hash[part])).join("-")))
        },
        "k8s_config_resource_name" => |value, _| {
            let name = value.field("metadata").and_then(|metadata| metadata.field("name"));
            let Some(name) = name else { fail!("the object has no metadata.name") };
            Ok(Value::from(format!("{name}-{}", config_hash(value)?)))
        },
        _ => return None,
    })
}

/// The suffix that the `k8s` module's `append_hash` gives to the name of a ConfigMap or Secret.
pub fn config_hash(object: &Value) -> Result<String> {
    let field = |key: &str| object.field(key).unwrap_or_else(|| Value::from(""));
    let name = field("metadata").field("name").unwrap_or_else(|| Value::from(""));
    let mut hashed = vec![("data", with_sorted_keys(&field("data"))?), ("kind", field("kind")), ("name", name)];
    match field("kind").as_str() {
        Some("ConfigMap") => {}
        Some("Secret") => hashed.push(("type", field("type"))),
        _ => fail!("only a ConfigMap or a Secret has a hash"),
    }
    let style = json::Style { separators: (",".into(), ":".into()), ..json::Style::compact() };
    let hash = digest("sha256", &Value::from(style.dump(&Value::from_pairs(hashed))?))?;
    Ok(hash[..10].replace('0', "g").replace('1', "h").replace('3', "k").replace('a', "m").replace('e', "t"))
}

fn with_line(error: Error) -> Error {
    Error::new(format!("line {} of the text: {error}", error.line.unwrap_or(1)))
}

fn only_utf_8(arguments: Arguments) -> Result<()> {
    match arguments.bind(["encoding"])?[0].text_or("utf-8")?.to_lowercase().as_str() {
        "utf-8" | "utf8" | "ascii" => Ok(()),
        _ => fail!("only the encoding utf-8 is supported"),
    }
}

/// What was decoded or read, and is not text, keeps its bytes.
fn bytes(value: &Value) -> Result<Vec<u8>> {
    value.as_bytes().map_or_else(|| value.text().map(String::into_bytes), |bytes| Ok(bytes.to_vec()))
}

fn digest(algorithm: &str, value: &Value) -> Result<String> {
    let bytes = bytes(value)?;
    Ok(match algorithm.to_lowercase().as_str() {
        "md5" => hex::encode(md5::Md5::digest(bytes)),
        "sha1" => hex::encode(sha1::Sha1::digest(bytes)),
        "sha224" => hex::encode(sha2::Sha224::digest(bytes)),
        "sha256" => hex::encode(sha2::Sha256::digest(bytes)),
        "sha384" => hex::encode(sha2::Sha384::digest(bytes)),
        "sha512" => hex::encode(sha2::Sha512::digest(bytes)),
        _ => fail!("the algorithm must be md5, sha1, sha224, sha256, sha384 or sha512"),
    })
}

fn to_json(value: &Value, arguments: Arguments, usual_indent: Value, sorted: bool) -> Result<String> {
    let names = ["indent", "sort_keys", "ensure_ascii", "separators", "vault_to_text", "preprocess_unsafe"];
    let [indent, sort_keys, ensure_ascii, separators, ..] = arguments.bind(names)?;
    let mut style = json::Style {
        sort_keys: sort_keys.or(sorted).is_true(),
        ensure_ascii: ensure_ascii.or(true).is_true(),
        ..json::Style::compact()
    };
    let indent = indent.or(usual_indent);
    if !indent.is_none() {
        style.indent = Some(if indent.is_integer() { " ".repeat(bounded(indent.whole()?)?) } else { indent.text()? });
        style.separators.0 = ",".to_owned();
    }
    if !separators.is_absent() {
        style.separators = (separators.get_item_by_index(0)?.text()?, separators.get_item_by_index(1)?.text()?);
    }
    style.dump(value)
}

fn to_yaml(value: &Value, arguments: Arguments, usual_indent: usize, usual_flow: Value) -> Result<Value> {
    let names = [
        "indent",
        "width",
        "default_flow_style",
        "default_style",
        "sort_keys",
        "explicit_start",
        "explicit_end",
        "allow_unicode",
    ];
    let [indent, width, flow, quote, sort_keys, start, end, _] = arguments.bind(names)?;
    let (indent, flow) = (indent.as_usize().unwrap_or(usual_indent), flow.or(usual_flow));
    let indent = if (2..10).contains(&indent) { indent } else { 2 };
    let style = yaml::emit::Style {
        indent,
        width: match width.as_i64() {
            Some(width) if width < 0 => usize::MAX,
            _ => width.as_usize().filter(|width| *width > 2 * indent).unwrap_or(80),
        },
        flow: (!flow.is_none()).then(|| flow.is_true()),
        quote: match quote.text_or("")?.chars().next() {
            quote @ (None | Some('"' | '\'')) => quote,
            _ => fail!("default_style must be a single or a double quote"),
        },
        sort_keys: sort_keys.or(true).is_true(),
        explicit_start: start.is_true(),
        explicit_end: end.is_true(),
    };
    style.dump(value).map(Value::from)
}
