use argo_settings::pointer::below;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Generate, Generator, Generators, Template, check_count, check_nested, nested_place};
use crate::parameters::{Parameters, overlay};
use crate::problem::{Problem, Reason, typed};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Matrix {
    generators: Vec<Generator>,
    template: Template,
}

impl Generate for Matrix {
    fn check(&self, place: &str, depth: usize) -> Result<(), Problem> {
        self.pair(place)?;
        check_nested(place, depth, &self.generators)
    }

    fn generate(&self, place: &str, generators: &mut Generators) -> Result<Vec<Parameters>, Problem> {
        let [first, second] = self.pair(place)?;
        let rows = generators.run_nested(&nested_place(place, 0), first)?;
        let second_place = nested_place(place, 1);
        let seconds = render_second(&second_place, json!(second), &rows, generators)?;
        let (mut sets, mut columns) = (Vec::new(), Vec::new());
        for (index, (row, second)) in rows.iter().zip(&seconds).enumerate() {
            // Most second generators use no parameter, and so give the same for every row.
            if index == 0 || *second != seconds[index - 1] {
                columns =
                    generators.run_nested(&second_place, &typed(Reason::Generation, &second_place, second.clone())?)?;
            }
            check_count(place, sets.len() + columns.len())?;
            for column in &columns {
                if !generators.templates.is_go() {
                    refuse_clash(place, row, column)?;
                }
                let mut both = column.clone();
                overlay(&mut both, row);
                sets.push(both);
            }
        }
        Ok(sets)
    }

    fn template(&self) -> &Template {
        &self.template
    }
}

impl Matrix {
    fn pair(&self, place: &str) -> Result<&[Generator; 2], Problem> {
        self.generators.as_slice().try_into().map_err(|_| {
            Problem::generation(format!("{place}.generators: a matrix takes two, not {}", self.generators.len()))
        })
    }
}

/// The second generator for each row. One of its `values` that needs its own parameters is left for it to render.
fn render_second(
    place: &str,
    mut second: Value,
    rows: &[Parameters],
    generators: &Generators,
) -> Result<Vec<Value>, Problem> {
    let mut own = Vec::new();
    for pointer in value_pointers("", &second) {
        if let Some(value) = second.pointer_mut(&pointer).filter(|value| generators.templates.needs_more(value, rows)) {
            own.push((pointer, value.take()));
        }
    }
    let mut rendered = generators.templates.render(place, &second, rows)?;
    for (generator, row) in rendered.iter_mut().zip(rows) {
        // Values are rendered once more, and a pull request's title must stay text.
        if generators.templates.is_go() && json!(row).to_string().contains("{{") {
            for pointer in value_pointers("", generator) {
                if let Some(Value::String(text)) = generator.pointer_mut(&pointer) {
                    *text = text.replace("{{", r#"{{"{{"}}"#);
                }
            }
        }
        for (pointer, text) in &own {
            if let Some(value) = generator.pointer_mut(pointer) {
                value.clone_from(text);
            }
        }
    }
    Ok(rendered)
}

fn value_pointers(place: &str, generator: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for (name, part) in generator.as_object().into_iter().flatten() {
        let keys = part["values"].as_object().into_iter().flatten();
        pointers.extend(keys.map(|(key, _)| below(&format!("{place}/{name}/values"), key)));
        for (index, nested) in part["generators"].as_array().into_iter().flatten().enumerate() {
            pointers.extend(value_pointers(&format!("{place}/{name}/generators/{index}"), nested));
        }
    }
    pointers
}

fn refuse_clash(place: &str, row: &Parameters, column: &Parameters) -> Result<(), Problem> {
    match row.iter().find(|(key, value)| column.get(*key).is_some_and(|other| other != *value)) {
        None => Ok(()),
        Some((key, _)) => Err(Problem::generation(format!(
            "{place}: the two generators give different values for {key}; rename one, or set pathParamPrefix"
        ))),
    }
}
