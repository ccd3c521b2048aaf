use serde_json::{Map, Value};

use crate::problem::Problem;

/// What one Application is made from. For plain templates every value is a string.
pub type Parameters = Map<String, Value>;

/// The fields of a JSON object.
pub fn of(object: Value) -> Parameters {
    if let Value::Object(fields) = object { fields } else { Parameters::new() }
}

/// Dotted keys and strings: `{"a": {"b": [1]}}` gives `{"a.b.0": "1"}`.
pub fn flatten(parameters: &Parameters) -> Parameters {
    fn add(flat: &mut Parameters, key: String, value: &Value) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, value)| add(flat, format!("{key}.{name}"), value)),
            Value::Array(items) => {
                items.iter().zip(0..).for_each(|(item, index)| add(flat, format!("{key}.{index}"), item))
            }
            Value::String(_) => drop(flat.insert(key, value.clone())),
            // As Go prints it.
            Value::Null => drop(flat.insert(key, "<nil>".into())),
            Value::Bool(_) | Value::Number(_) => drop(flat.insert(key, value.to_string().into())),
        }
    }
    let mut flat = Parameters::new();
    parameters.iter().for_each(|(key, value)| add(&mut flat, key.clone(), value));
    flat
}

/// Merges deeply. Where both have a value and they are not both objects, `top` wins.
pub fn overlay(base: &mut Parameters, top: &Parameters) {
    for (key, value) in top {
        match (base.get_mut(key), value) {
            (Some(Value::Object(base)), Value::Object(top)) => overlay(base, top),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

/// Text as it may stand in an object's name.
pub fn normalize(text: &str) -> String {
    let allowed = |character: char| character.is_ascii_alphanumeric() || character == '.';
    let name: String =
        text.to_lowercase().chars().map(|next| if allowed(next) { next } else { '-' }).take(253).collect();
    name.trim_matches(['-', '.']).into()
}

/// A branch as a part of a DNS label: Latin words with dashes between them, and at most 50 characters.
pub fn slug(text: &str) -> String {
    const LONGEST: usize = 50;
    let text = text.replace('&', "and").replace('@', "at").replace(['"', '\'', '’'], "");
    let latin = deunicode::deunicode_with_tofu(&text, "").to_lowercase();
    let words: Vec<_> =
        latin.split(|next: char| !next.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = words.join("-");
    if slug.len() > LONGEST {
        slug.truncate(slug[..=LONGEST].rfind('-').unwrap_or(LONGEST));
    }
    slug
}

/// The one document of a YAML or JSON text; null if it has none.
pub fn parse_yaml(text: &[u8]) -> Result<Value, Problem> {
    let mut documents: Vec<Value> = serde_saphyr::from_slice_multiple(text)
        .map_err(|error| Problem::generation(format!("not YAML or JSON: {}", error.without_snippet())))?;
    documents.retain(|document| !document.is_null());
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or_default()),
        count => Err(Problem::generation(format!("there are {count} YAML documents; write them as one list"))),
    }
}

/// A list of objects as sets of parameters.
pub fn from_items(items: Vec<Value>) -> Result<Vec<Parameters>, Problem> {
    let object = |(item, number)| match item {
        Value::Object(parameters) => Ok(parameters),
        _ => Err(Problem::generation(format!("item {number} is not an object of parameters"))),
    };
    items.into_iter().zip(1..).map(object).collect()
}
