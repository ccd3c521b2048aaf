//! Further versions of a plugin's own kind.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::failure::typed;
use crate::schema::structural;
use crate::{Crd, Failure, Result, StatusWriter, edits};

type Step = Box<dyn Fn(&str, &Value) -> Result<Value>>;

/// How the spec or the status differs from that of the plugin's own version.
struct Part {
    key: &'static str,
    to_own: Step,
    from_own: Step,
}

/// Another version of the plugin's kind. Objects are converted to and from the plugin's own
/// version, which is the only one that its other functions see.
pub struct Version {
    name: &'static str,
    crd: Crd,
    parts: Vec<Part>,
    stored: bool,
    deprecation: Option<&'static str>,
}

impl Version {
    /// A version, such as `v1alpha1`, whose spec is `Other`. Its status is the plugin's own.
    ///
    /// A required field that is missing arrives empty or zero, because a server-side apply converts
    /// parts of objects. The functions should not fail: an object that cannot be converted cannot be read.
    pub fn new<Other, Own>(
        name: &'static str,
        to_own: fn(Other) -> Result<Own>,
        from_own: fn(Own) -> Result<Other>,
    ) -> Self
    where
        Other: Serialize + DeserializeOwned + JsonSchema + 'static,
        Own: Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        let spec = Part { key: "spec", to_own: step(to_own), from_own: step(from_own) };
        Self { name, crd: Crd::of::<Other, Value>(), parts: vec![spec], stored: false, deprecation: None }
    }

    /// Its status differs too. `conditions` and `observedGeneration` are carried over.
    pub fn status<Other, Own>(mut self, to_own: fn(Other) -> Result<Own>, from_own: fn(Own) -> Result<Other>) -> Self
    where
        Other: Serialize + DeserializeOwned + JsonSchema + 'static,
        Own: Serialize + DeserializeOwned + JsonSchema + 'static,
    {
        self.crd.status = structural::<Other>;
        self.parts.push(Part { key: "status", to_own: step(to_own), from_own: step(from_own) });
        self
    }

    /// Gives it printer columns or scaling. Those of the plugin's own version name other fields, so it has none of them.
    pub fn crd(self, adjust: impl FnOnce(Crd) -> Crd) -> Self {
        Self { crd: adjust(self.crd), ..self }
    }

    /// Objects are stored in this version, in place of the plugin's own.
    pub fn stored(self) -> Self {
        Self { stored: true, ..self }
    }

    /// Whoever uses it is given this warning.
    pub fn deprecated(self, warning: &'static str) -> Self {
        Self { deprecation: Some(warning), ..self }
    }

    /// Adds it to `manifest`, which `own` made.
    pub(crate) fn add_to(&self, manifest: &mut Value, own: &Crd, status_writer: StatusWriter) -> Result<()> {
        let Some(versions) = manifest["spec"]["versions"].as_array_mut() else { return Ok(()) };
        if versions.iter().any(|version| version["name"] == self.name) {
            return Err(Failure::permanent(format!(
                "the version {} is declared twice: the Reconciler's `for` must name the version that the plugin reconciles, not one that it converts",
                self.name
            )));
        }
        let mut crd = self.crd.clone();
        if self.parts.iter().all(|part| part.key != "status") {
            crd.status = own.status;
        }
        let mut version = crd.version(self.name, status_writer);
        version["storage"] = self.stored.into();
        if let Some(warning) = self.deprecation {
            version["deprecated"] = true.into();
            version["deprecationWarning"] = warning.into();
        }
        if self.stored {
            for other in versions.iter_mut() {
                other["storage"] = false.into();
            }
        }
        versions.push(version);
        Ok(())
    }
}

fn step<From, To>(convert: fn(From) -> Result<To>) -> Step
where
    From: DeserializeOwned + JsonSchema + 'static,
    To: Serialize + 'static,
{
    Box::new(move |key, value| {
        let input = typed(key, value).or_else(|_| typed(key, completed(value, &structural::<From>())))?;
        let mut nulls = Vec::new();
        null_keys(value, &mut nulls);
        Ok(edits::without_nulls(&serde_json::to_value(convert(input)?)?, &nulls))
    })
}

/// The nulls that the user wrote, in free-form fields, are data.
fn null_keys<'a>(value: &'a Value, keys: &mut Vec<&'a str>) {
    for (key, field) in value.as_object().into_iter().flatten() {
        if field.is_null() && !keys.contains(&key.as_str()) {
            keys.push(key);
        }
        null_keys(field, keys);
    }
    for item in value.as_array().into_iter().flatten() {
        null_keys(item, keys);
    }
}

/// `value` with the least that `schema` allows in each required field that it lacks.
fn completed(value: &Value, schema: &Value) -> Value {
    match (value, schema["type"].as_str()) {
        (Value::Object(fields), _) => {
            let mut fields = fields.clone();
            for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                fields.entry(key).or_insert(Value::Null);
            }
            for (key, field) in &mut fields {
                *field = completed(field, schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]));
            }
            fields.into()
        }
        (Value::Array(items), _) => items.iter().map(|item| completed(item, &schema["items"])).collect(),
        (Value::Null, _) if schema["enum"].is_array() => schema["enum"][0].clone(),
        (Value::Null, Some("object")) => completed(&json!({}), schema),
        (Value::Null, Some("array")) => json!([]),
        (Value::Null, Some("string")) => json!(""),
        (Value::Null, Some("boolean")) => json!(false),
        (Value::Null, Some(_)) => json!(schema["minimum"].as_u64().unwrap_or_default()),
        _ => value.clone(),
    }
}

/// A Reconciler may map the plugin to any version, so its own is whichever is not in `versions`.
pub(crate) fn convert(versions: &[Version], mut object: Value, api_version: &str) -> Result<Value> {
    let parts = |api_version: &str| {
        let found = versions.iter().find(|version| api_version.rsplit('/').next() == Some(version.name));
        found.map_or(&[][..], |version| &version.parts)
    };
    let from = object["apiVersion"].as_str().ok_or(Failure::permanent("the object has no apiVersion"))?;
    if from == api_version {
        return Ok(object);
    }
    let up = parts(from).iter().map(|part| (part.key, &part.to_own));
    let down = parts(api_version).iter().map(|part| (part.key, &part.from_own));
    for (key, step) in up.chain(down) {
        let Some(value) = object.get_mut(key).filter(|value| !value.is_null()) else { continue };
        let mut converted = step(key, value)?;
        if key == "status"
            && let Some(fields) = converted.as_object_mut()
        {
            for hosts in ["conditions", "observedGeneration"] {
                if let Some(field) = value.get(hosts) {
                    fields.entry(hosts).or_insert_with(|| field.clone());
                }
            }
        }
        *value = converted;
    }
    object["apiVersion"] = api_version.into();
    Ok(object)
}
