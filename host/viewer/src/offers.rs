//! The actions that a plugin declares, with the choices that one parent has for their arguments.

use serde::Serialize;
use serde_json::Value;
use wasmop_model::expression::Subject;
use wasmop_model::interface::options::{Choices, DeclaredAction};
use wasmop_model::message::shortened;
use wasmop_model::{action, json};

use crate::operation::{plain, texts};
use crate::served::Served;

const MAX_CHOICES: usize = 200;
const MAX_FACTS: usize = 8;
const TEXT_BYTES: usize = 200;

#[derive(PartialEq, Serialize)]
pub struct Offer {
    #[serde(flatten)]
    declared: DeclaredAction,
    lists: Vec<List>,
    /// Whether it makes sense now.
    applies: bool,
    shown: Option<Shown>,
}

/// What a confirmation says of the parent as it is now.
#[derive(PartialEq, Serialize)]
struct Shown {
    digest: String,
    revisions: Vec<String>,
    /// Each is a kind, a namespace and a name.
    deletes: Vec<[String; 3]>,
    objects: Vec<[String; 3]>,
}

/// The choices for one argument.
#[derive(PartialEq, Serialize)]
struct List {
    argument: String,
    /// The field that holds them, such as `history`.
    title: String,
    /// The field that holds their labels.
    caption: String,
    /// The last first.
    entries: Vec<Entry>,
}

#[derive(PartialEq, Serialize)]
struct Entry {
    value: String,
    label: String,
    /// Its other plain fields.
    facts: Vec<(String, String)>,
}

impl Offer {
    pub(crate) fn all(serving: &[&Served], parent: &Value) -> Vec<Self> {
        let subject = Subject::new(parent);
        let offer = |declared: &DeclaredAction| {
            let lists = declared.arguments.iter().filter_map(|argument| {
                let choices = argument.choices.as_ref()?;
                let items = parent.pointer(&choices.list).map_or(&[][..], json::items);
                Some(List {
                    argument: argument.name.clone(),
                    title: last_field(&choices.list),
                    caption: choices.label.as_deref().map(last_field).unwrap_or_default(),
                    entries: items.iter().rev().filter_map(|item| entry(item, choices)).take(MAX_CHOICES).collect(),
                })
            });
            let applies = declared.when.is_empty() || subject.holds(&declared.when);
            let name = |item: &Value| ["kind", "namespace", "name"].map(|field| json::text(&item[field]).to_owned());
            let shown = declared.confirm.as_ref().filter(|_| applies).map(|confirm| Shown {
                digest: action::digest(confirm, &subject),
                revisions: texts(&subject.value(&confirm.revision)),
                deletes: json::items(&subject.value(&confirm.deletes)).iter().map(name).collect(),
                objects: json::items(&subject.value(&confirm.objects)).iter().map(name).collect(),
            });
            Self { lists: lists.collect(), applies, shown, declared: declared.clone() }
        };
        serving.iter().flat_map(|served| &served.declared.actions).map(offer).collect()
    }
}

fn last_field(pointer: &str) -> String {
    json::unescape(pointer.rsplit('/').next().unwrap_or_default())
}

fn entry(item: &Value, choices: &Choices) -> Option<Entry> {
    let label = choices.label.as_ref().and_then(|pointer| plain(item.pointer(pointer)?));
    let facts = json::fields(item).filter_map(|(key, value)| {
        let pointer = json::child_pointer("", key);
        let is_shown = pointer == choices.value || Some(&pointer) == choices.label.as_ref();
        Some((key.clone(), shortened(&plain(value).filter(|_| !is_shown)?, TEXT_BYTES)))
    });
    Some(Entry {
        value: plain(item.pointer(&choices.value)?)?,
        label: shortened(&label.unwrap_or_default(), TEXT_BYTES),
        facts: facts.take(MAX_FACTS).collect(),
    })
}
