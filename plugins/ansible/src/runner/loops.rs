//! The items of a loop, and the variables of each.

use jinja::yaml::Node;
use jinja::{Layer, Templar, Value, to_bool};

use crate::arguments::{as_list, is_list};
use crate::task::Task;

/// None if the task has no loop.
pub fn items(task: &Task, templar: &Templar) -> jinja::Result<Option<Vec<Value>>> {
    let Some((keyword, terms)) = task.loop_keyword() else { return Ok(None) };
    if let Some(lookup) = keyword.strip_prefix("with_") {
        return templar.lookup(lookup, &terms.to_value()).map(Some);
    }
    let list = templar.value(&terms.to_value())?;
    if !is_list(&list) {
        return Err(jinja::Error::new("loop needs a list; for a lookup, use query in its place"));
    }
    Ok(Some(as_list(&list)))
}

pub fn variables(task: &Task, items: &[Value], index: usize) -> Layer {
    let mut layer = Layer::default();
    layer.data(task.loop_variable(), items[index].clone());
    layer.data("ansible_loop_var", task.loop_variable());
    if let Some(name) = task.loop_control("index_var").and_then(Node::as_str) {
        layer.data(name, index);
    }
    if task.loop_control("extended").and_then(|flag| to_bool(&flag.to_value())) == Some(true) {
        let length = items.len();
        let counts = [
            ("index", index + 1),
            ("index0", index),
            ("revindex", length - index),
            ("revindex0", length - index - 1),
            ("length", length),
        ];
        let mut fields: Vec<_> = counts.map(|(name, count)| (name, Value::from(count))).into();
        fields.extend([("first", (index == 0).into()), ("last", (index + 1 == length).into())]);
        fields.push(("allitems", items.iter().cloned().collect()));
        fields.extend(index.checked_sub(1).map(|previous| ("previtem", items[previous].clone())));
        fields.extend(items.get(index + 1).map(|next| ("nextitem", next.clone())));
        layer.data("ansible_loop", Value::from_pairs(fields));
    }
    layer
}
