//! Runs the table in tests/ansible/table, which `make compare-ansible` holds to real Ansible.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use jinja::{Host, Layer, Query, Templar, Value, entries, from_json, to_json, to_manifest, yaml};
use serde_json::{Value as Json, json};

const TABLE: &str = "../../tests/ansible/table";

#[derive(Default)]
struct Folder {
    draws: Cell<u64>,
}

impl Host for Folder {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        fs::read(Path::new(TABLE).join(path)).ok()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(Path::new(TABLE).join(folder)).into_iter().flatten().flatten();
        entries.filter(|entry| entry.path().is_file()).map(|entry| entry.file_name().into_string().unwrap()).collect()
    }

    /// Answers with the question, once for a name and twice without.
    fn objects(&self, query: &Query) -> Result<Vec<Json>, String> {
        let object = json!({
            "apiVersion": query.api_version,
            "kind": query.kind,
            "metadata": {"name": query.name, "namespace": query.namespace},
            "selectors": [query.label_selector, query.field_selector],
            "note": "{{ 7 * 6 }}",
        });
        match query.name.as_deref() {
            Some("absent") => Ok(Vec::new()),
            Some("forbidden") => Err("not granted".to_owned()),
            Some(_) => Ok(vec![object]),
            None => Ok(vec![object; 2]),
        }
    }

    fn cluster_info(&self, topic: &str) -> Result<Json, String> {
        Ok(json!([topic]))
    }

    fn env(&self, name: &str) -> Option<String> {
        (name == "TABLE_IMAGE").then(|| "memcached:1".to_owned())
    }

    fn now(&self) -> Duration {
        Duration::from_secs(1_800_000_000)
    }

    fn random(&self) -> u64 {
        self.draws.set(self.draws.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        self.draws.get()
    }
}

fn variables(file: &str) -> Vec<(Value, Value)> {
    entries(&yaml::load(&fs::read_to_string(Path::new(TABLE).join(file)).unwrap()).unwrap().to_value())
}

fn report(report: jinja::Report) -> Json {
    let problems = report.problems.iter().map(|problem| json!(format!("{}: {problem}", problem.line.unwrap())));
    problems
        .chain(report.kinds.iter().map(|kind| json!(kind)))
        .chain(report.templates.iter().map(|name| json!(name)))
        .collect()
}

fn evaluate(templar: &Templar, case: &str) -> jinja::Result<Json> {
    match case.split_once(": ").unwrap_or_default() {
        ("when", condition) => templar.condition(condition).map(Json::from),
        ("check", text) => Ok(report(jinja::check_file(text))),
        ("check value", text) => Ok(report(jinja::check(text))),
        ("check when", text) => Ok(report(jinja::check_condition(text))),
        ("yaml", text) => to_json(&templar.value(&yaml::load(text)?.to_value())?),
        ("manifest", text) => to_manifest(&templar.value(&yaml::load(text)?.to_value())?),
        (keyword, terms) if keyword.starts_with("with_") => {
            to_json(&Value::from(templar.lookup(&keyword[5..], &yaml::load(terms)?.to_value())?))
        }
        _ => to_json(&templar.value(&Value::from(case))?),
    }
}

#[test]
fn every_case_gives_what_the_table_says() {
    let mut layer = Layer::default();
    for (name, value) in variables("variables.yaml") {
        layer.text(name.to_string(), value);
    }
    for (name, value) in variables("data.yaml") {
        layer.data(name.to_string(), from_json(&to_json(&value).unwrap()));
    }
    let (mut count, mut wrong) = (0, Vec::new());
    for file in Folder::default().list("").iter().filter(|name| name.ends_with(".txt")) {
        let table = fs::read_to_string(Path::new(TABLE).join(file)).unwrap();
        for (index, line) in table.lines().enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with("# ")) {
            let (case, expected) =
                line.split_once("  ==>  ").or(line.split_once("  =/=>  ")).unwrap_or((line, "nothing"));
            let templar =
                Templar::new(Rc::new(Folder::default()), [layer.clone()].into_iter().collect(), vec![String::new()]);
            let result = evaluate(&templar, &case.replace('↵', "\n"));
            let right = match (&result, expected.strip_prefix("error")) {
                (Err(error), Some(part)) => error.message.contains(part.trim()),
                (Ok(value), None) => serde_json::from_str::<Json>(expected).is_ok_and(|expected| expected == *value),
                _ => false,
            };
            if !right {
                let found = result.map_or_else(|error| format!("error {error}"), |value| value.to_string());
                wrong.push(format!("{file}:{}: {case}\n  expected {expected}\n  found    {found}", index + 1));
            }
            count += 1;
        }
    }
    assert!(wrong.is_empty(), "{} of {count} cases are wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert!(count > 500, "only {count} cases were found");
}

#[test]
fn nodes_have_the_same_lines_with_a_bom_and_crlf() {
    let text = "# tasks\n---\n- name: one\n  debug: {}\n\n- name: |\n    two\n    lines\n---\n";
    let tasks = yaml::load(text).unwrap();
    assert_eq!(tasks.as_list().unwrap().iter().map(|task| task.line).collect::<Vec<_>>(), [3, 6]);
    assert_eq!(yaml::load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), tasks);
}

#[test]
fn yaml_that_cannot_be_used_is_refused_with_its_line() {
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    let cases = [
        ("a: 1\nb: !vault x\n", 2, "!vault"),
        ("a: 1\nb: {{ c }}\n", 2, "quotes"),
        ("a: 1\n---\nb: 2\n", 3, "one YAML document"),
        ("a: 1\nb: c: d\n", 2, "invalid YAML"),
        (&format!("{}{}", "[".repeat(200), "]".repeat(200)), 1, "nested"),
        (&format!("a0: &a0 x\n{bomb}"), 12, "aliases"),
    ];
    for (text, line, part) in cases {
        let error = yaml::load(text).unwrap_err();
        assert!(error.message.contains(part) && error.line == Some(line), "{error:?}");
    }
}
