//! An object as a server sent it. Most are echoes of our own writes, so little is read at first.

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct Received {
    pub text: Box<str>,
    pub namespace: String,
    pub name: String,
    pub resource_version: String,
    /// Where they are in the text. They are half of it, and no tree is built of them.
    managed_fields: Option<Range<usize>>,
}

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow, default)]
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata<'a> {
    namespace: String,
    name: String,
    resource_version: String,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

impl Received {
    pub fn new(text: Box<str>) -> serde_json::Result<Self> {
        let Metadata { namespace, name, resource_version, managed_fields } =
            serde_json::from_str::<Outline>(&text)?.metadata;
        let managed_fields = managed_fields.map(|fields| {
            let start = fields.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + fields.get().len()
        });
        Ok(Self { text, namespace, name, resource_version, managed_fields })
    }

    /// Zero where a server's versions are not numbers.
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    pub fn managed_fields(&self) -> &str {
        self.managed_fields.clone().map_or("[]", |range| &self.text[range])
    }

    /// The text with null for its `managedFields`.
    pub fn lean(&self) -> String {
        match &self.managed_fields {
            Some(range) => [&self.text[..range.start], "null", &self.text[range.end..]].concat(),
            None => self.text.to_string(),
        }
    }
}

impl TryFrom<Box<RawValue>> for Received {
    type Error = serde_json::Error;

    fn try_from(raw: Box<RawValue>) -> serde_json::Result<Self> {
        Self::new(raw.into())
    }
}
