//! Filters of URLs.

use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Filter, plain};
use crate::arguments::Arguments;
use crate::error::{Error, Result};
use crate::python::methods;
use crate::python::types::{Python, entries};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "urlencode" => |value, arguments| {
            if !value.is_map() && !value.is_list() {
                return plain(value, arguments, |text| utf8_percent_encode(text, IN_PATH).to_string());
            }
            let encode = |part: &Value| {
                Ok::<_, Error>(utf8_percent_encode(&part.text()?, IN_QUERY).to_string().replace("%20", "+"))
            };
            let pairs = entries(&methods::dict(Arguments::positional(vec![value.clone()]))?);
            let pairs = pairs.iter().map(|(key, item)| Ok(format!("{}={}", encode(key)?, encode(item)?)));
            Ok(Value::from(pairs.collect::<Result<Vec<_>>>()?.join("&")))
        },
        "urldecode" => |value, arguments| {
            plain(value, arguments, |text| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned())
        },
        "urlsplit" => |value, arguments| {
            let parts = split(&value.text()?)?;
            match arguments.bind(["query"])?[0].text_or("")?.as_str() {
                "" => Ok(parts),
                name => parts.field(name).ok_or_else(|| Error::new(format!("a URL has no part '{name}'"))),
            }
        },
        _ => return None,
    })
}

/// Python's `urlsplit` takes any text apart, and normalises nothing.
fn split(url: &str) -> Result<Value> {
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_scheme = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", rest));
    let (location, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    let (login, address) =
        location.rsplit_once('@').map_or((None, location), |(login, address)| (Some(login), address));
    let (host, port) = match address.strip_prefix('[').and_then(|address| address.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let port = (!port.is_empty())
        .then(|| port.parse::<u16>())
        .transpose()
        .map_err(|_| Error::new("the port is not a number up to 65535"))?;
    Ok(Value::from_pairs([
        ("fragment", Value::from(fragment)),
        ("hostname", Value::from((!host.is_empty()).then(|| host.to_lowercase()))),
        ("netloc", Value::from(location)),
        ("password", Value::from(login.and_then(|login| login.split_once(':')).map(|(_, password)| password))),
        ("path", Value::from(path)),
        ("port", Value::from(port)),
        ("query", Value::from(query)),
        ("scheme", Value::from(scheme.to_lowercase())),
        ("username", Value::from(login.and_then(|login| login.split(':').next()))),
    ]))
}
