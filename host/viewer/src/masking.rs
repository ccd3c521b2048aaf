//! Taking the values out of a Secret, before anything else looks at it.

use serde_json::Value;
use wasmop_model::masking::hide_values;
use wasmop_model::{Kind, Object};

/// The object as it may be shown.
pub(crate) fn masked(object: &Object) -> Value {
    let mut value = object.value();
    if Kind::of(&value).is_secret() {
        hide_values(&mut value);
    }
    value
}
