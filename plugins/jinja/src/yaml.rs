//! YAML as Ansible reads it, which is YAML 1.1: `yes` is true and `0644` is octal.

pub(crate) mod emit;
mod scalar;

use std::collections::BTreeMap;

use granit_parser::{Event, Parser, ScalarStyle, Tag};
use indexmap::IndexMap;
use minijinja::Value;

use crate::error::{Error, Result, fail};
use crate::manifest::refuse_as_text;
use crate::python::print::to_text;
use crate::python::types::MAX_DEPTH;

/// Aliases may add this many nodes, so that a few lines cannot fill the memory.
const MAX_ALIASED_NODES: usize = 200_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    /// From 1.
    pub line: usize,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    /// A string under `!unsafe` has `is_safe()`, and is never templated.
    Scalar(Value),
    List(Vec<Node>),
    /// Keys and values in the file's order, after merges. Of two equal keys, the later gives the value.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Node::to_value).collect(),
            Content::Map(entries) => {
                Value::from_pairs(entries.iter().map(|(key, node)| (key.to_value(), node.to_value())))
            }
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Scalar(value) = &self.content { value.as_str() } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar(value) if value.is_none())
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        if let Content::Map(entries) = &self.content { Some(entries) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, node)| node)
    }

    /// How many nodes this is, and how deep they go.
    fn size(&self) -> (usize, usize) {
        let add = |(count, depth): (usize, usize), node: &Node| {
            let (more, below) = node.size();
            (count + more, depth.max(below + 1))
        };
        match &self.content {
            Content::Scalar(text) => (1 + text.as_str().map_or(0, str::len) / 64, 1),
            Content::List(items) => items.iter().fold((1, 1), add),
            Content::Map(entries) => entries.iter().map(|(_, node)| node).fold((1, 1), add),
        }
    }
}

/// Reads a file of one document. Empty documents are passed over, and an empty file is null.
pub fn load(text: &str) -> Result<Node> {
    let mut documents = load_all(text)?.into_iter().filter(|document| !document.is_null());
    let first = documents.next().unwrap_or(Node { line: 1, content: Content::Scalar(Value::from(())) });
    match documents.next() {
        Some(second) => Err(Error::new("expected one YAML document, but another starts here").at(second.line)),
        None => Ok(first),
    }
}

/// Reads every document. An empty one is null.
pub fn load_all(text: &str) -> Result<Vec<Node>> {
    let parser = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let mut events = parser.map(|event| match event {
        Ok((event, span)) => Ok((event, span.start.line())),
        Err(error) => Err(Error::new(format!("invalid YAML: {}", error.info())).at(error.marker().line())),
    });
    let mut reader = Reader { events: &mut events, anchors: BTreeMap::new(), aliased: 0, respelled: Vec::new() };
    let documents = reader.nodes(0, false)?;
    if !reader.respelled.is_empty() {
        for document in &documents {
            refuse_as_text(&reader.respelled, document, None, &[])?;
        }
    }
    Ok(documents)
}

struct Reader<'a, 'text> {
    events: &'a mut dyn Iterator<Item = Result<(Event<'text>, usize)>>,
    anchors: BTreeMap<usize, Node>,
    aliased: usize,
    /// The numbers that print otherwise than they are written.
    respelled: Vec<Node>,
}

impl Reader<'_, '_> {
    /// Reads up to the end of the current collection, or of the stream.
    fn nodes(&mut self, depth: usize, literal: bool) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        while let Some((event, line)) = self.events.next().transpose()? {
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. }) {
                break;
            }
            let content = self.content(&event, depth, literal);
            if let Some(content) = content.map_err(|error| Error { line: error.line.or(Some(line)), ..error })? {
                let node = Node { line, content };
                if let (Event::Scalar { value: written, .. }, Content::Scalar(value)) = (&event, &node.content)
                    && value.is_number()
                    && to_text(value)? != **written
                {
                    self.respelled.push(node.clone());
                }
                if let Some(anchor) = event.anchor_id() {
                    self.anchors.insert(anchor, node.clone());
                }
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    fn content(&mut self, event: &Event, depth: usize, literal: bool) -> Result<Option<Content>> {
        if depth > MAX_DEPTH {
            fail!("the YAML is nested more than {MAX_DEPTH} deep");
        }
        let tag = event.tag().map(tag_name).transpose()?;
        let literal = literal || tag == Some("unsafe");
        Ok(Some(match event {
            Event::Scalar { value, style, .. } => {
                let value = match tag {
                    Some("str" | "unsafe" | "binary" | "timestamp") => Value::from(&**value),
                    Some("float") => Value::from(value.parse::<f64>().map_err(|_| Error::new("expected a number"))?),
                    None if !matches!(style, ScalarStyle::Plain { .. }) => Value::from(&**value),
                    _ => scalar::resolve(value),
                };
                Content::Scalar(match value.as_str() {
                    Some(text) if literal => Value::from_safe_string(text.to_owned()),
                    _ => value,
                })
            }
            Event::SequenceStart { .. } => Content::List(self.nodes(depth + 1, literal)?),
            Event::MappingStart { .. } => Content::Map(merge(self.nodes(depth + 1, literal)?)?),
            Event::Alias { anchor_id, .. } => {
                let Some(node) = self.anchors.get(anchor_id) else { fail!("an alias is inside its own anchor") };
                let (count, below) = node.size();
                self.aliased += count;
                if self.aliased > MAX_ALIASED_NODES || depth + below > MAX_DEPTH {
                    fail!("aliases expand to more than {MAX_ALIASED_NODES} nodes or {MAX_DEPTH} levels");
                }
                node.content.clone()
            }
            _ => return Ok(None),
        }))
    }
}

fn tag_name(tag: &Tag) -> Result<&str> {
    match tag.suffix() {
        "vault" | "vault-encrypted" => {
            fail!("!vault is not supported; keep the value in a Secret, and read it with k8s_info")
        }
        "" | "!" | "python/unicode" => Ok("str"),
        name @ ("unsafe" | "str" | "int" | "float" | "bool" | "null" | "map" | "seq" | "binary" | "timestamp") => {
            Ok(name)
        }
        _ => fail!("the YAML tag {} is not supported", tag.original()),
    }
}

/// Pairs keys with values, and applies `<<`. A map's own keys win, and then the earlier of the merged maps.
fn merge(nodes: Vec<Node>) -> Result<Vec<(Node, Node)>> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    let mut nodes = nodes.into_iter();
    while let (Some(key), Some(node)) = (nodes.next(), nodes.next()) {
        if !matches!(key.content, Content::Scalar(_)) {
            return Err(
                Error::new("a key must be a scalar; put quotes around a value that starts with {{").at(key.line)
            );
        }
        if key.as_str() != Some("<<") {
            own.push((key, node));
            continue;
        }
        for map in node.as_list().unwrap_or(std::slice::from_ref(&node)).iter().rev() {
            merged.extend_from_slice(
                map.as_map().ok_or_else(|| Error::new("<< needs a map or a list of maps").at(key.line))?,
            );
        }
    }
    let unique: IndexMap<Value, _> = merged.into_iter().chain(own).map(|entry| (entry.0.to_value(), entry)).collect();
    Ok(unique.into_values().collect())
}
