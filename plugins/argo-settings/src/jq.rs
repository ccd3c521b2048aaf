//! `jqPathExpressions`, evaluated by jaq.

use jaq_core::data::JustLut;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars};
use jaq_json::Val;
use serde_json::Value;

const MOST_PATHS: usize = 100_000;

/// A jq expression that names fields.
pub struct JqPath(Filter<JustLut<Val>>);

impl JqPath {
    /// The error quotes the expression.
    pub fn new(expression: &str) -> Result<Self, String> {
        let invalid = || format!("{expression:?} is not a jq path expression such as .spec.ports[].nodePort");
        let code = format!("path({expression}\n) | map(tostring)");
        let arena = Arena::default();
        let loader = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()));
        let modules = loader.load(&arena, File { code: &code, path: () }).map_err(|_| invalid())?;
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        // These would trap: there is no system clock or environment here.
        let functions = functions.filter(|(name, ..)| !matches!(*name, "now" | "env"));
        Compiler::default().with_funs(functions).compile(modules).map(Self).map_err(|_| invalid())
    }

    /// The keys and indices that lead to each field. None if it fails on this object, as when it iterates over a field that is absent.
    pub fn paths(&self, object: &Value) -> Vec<Vec<String>> {
        let Ok(input) = jaq_json::read::parse_single(object.to_string().as_bytes()) else { return Vec::new() };
        let context = Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([]));
        let outputs = self.0.id.run((context, input)).take(MOST_PATHS);
        let paths = outputs.map(|path| serde_json::from_str(&path.ok()?.to_string()).ok());
        paths.collect::<Option<_>>().unwrap_or_default()
    }
}
