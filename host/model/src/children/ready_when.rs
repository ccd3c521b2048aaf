//! The option `readyWhen`: a CEL expression over the live object that stands in for the health rule of its kind.

use serde_json::Value;

pub use crate::expression::check;
use crate::expression::{MAX_STEPS, MAX_TIME, NoValue, Subject};
use crate::interface::{Health, HealthState};
use crate::message::shortened;

pub fn health(text: &str, object: &Value) -> Health {
    let degraded = |why: &str| Health::new(HealthState::Degraded, format!("readyWhen {why}"));
    match Subject::new(object).evaluate(text) {
        Ok(Value::Bool(true)) => Health::new(HealthState::Healthy, ""),
        Ok(Value::Bool(false)) | Err(NoValue::MissingField) => {
            Health::new(HealthState::Progressing, format!("waiting until {}", shortened(text, 200)))
        }
        Ok(_) => degraded("gives neither true nor false"),
        Err(NoValue::Invalid) => degraded("is not valid"),
        Err(NoValue::TooSlow) => degraded(&format!("takes over {MAX_STEPS} steps or {MAX_TIME:?}; simplify it")),
        Err(NoValue::WrongType) => degraded("does not fit the types of the object's fields"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use HealthState::{Degraded, Healthy, Progressing};

    #[test]
    fn true_is_healthy_and_false_or_a_missing_field_is_not_yet() {
        let status =
            json!({"n": 2, "phase": "Up", "gone": null, "conditions": [{"type": "A", "status": "True"}], "none": []});
        let object = json!({"metadata": {"generation": 2, "labels": {"a/b": "c"}}, "status": status});
        for (text, state) in [
            ("self.status.phase == 'Up' && self.status.n + 1 > self.metadata.generation", Healthy),
            ("self.status.conditions.exists(c, c.type == 'A' && c.status == 'True')", Healthy),
            ("self.status.conditions.filter(c, c.type == 'A').all(c, c.status == 'True')", Healthy),
            ("self.status.conditions.exists_one(c, c.type in ['A', 'B'])", Healthy),
            ("self.metadata.labels['a/b'].matches('^c$') && size(self.status.none) == 0", Healthy),
            ("self.status.absent == 1 || has(self.status.phase)", Healthy),
            ("self.status.phase == 'Down'", Progressing),
            ("self.spec.absent.ready", Progressing),
            ("has(self.spec.ready)", Progressing),
            ("self.status.gone.ready", Progressing),
            ("self.status.none[0].ready", Progressing),
            ("self.metadata.labels['x'] == 'y'", Progressing),
            ("self.status.conditions.exists(c, c.reason == 'Done')", Progressing),
            ("self.status.phase", Degraded),
            ("self.status.phase > 1", Degraded),
        ] {
            assert_eq!(check(text), Ok(()), "{text}");
            assert_eq!(health(text, &object).state, state, "{text}");
        }
    }

    #[test]
    fn what_does_not_parse_or_has_no_bound_is_refused() {
        for (text, word) in [
            ("self.status ==", "not valid CEL"),
            ("", "not valid CEL"),
            ("'é\\", "not valid CEL"),
            ("status.ready", "`status` is not defined"),
            ("lists.range(9).size() > 1", "no function `range`"),
            ("['a'].map(x, x + x).size() > 1", "may not build a list"),
            ("A{b: 1}", "may not build"),
            (&format!("{}true{}", "(".repeat(500), ")".repeat(500)), "not valid CEL"),
            (&format!("self{}", ".a".repeat(500)), "nested deeper"),
            (&"true && ".repeat(200), "longer"),
        ] {
            let refusal = check(text).unwrap_err();
            assert!(refusal.contains(word), "{text}: {refusal}");
        }
    }

    #[test]
    fn nested_loops_are_stopped() {
        let text = "self.l.all(a, self.l.all(b, self.l.all(c, self.l.all(d, a == d)))) || true";
        assert!(health(text, &json!({"l": vec![1; 500]})).message.contains("steps"));
    }
}
