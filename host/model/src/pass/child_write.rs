//! One write to one child.

use serde_json::Value;

use crate::Write;

/// What a write is called in the log and in a preview.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Create,
    Update,
    Adopt,
    Patch,
    Release,
    Delete,
    /// A deletion that makes way for a new object of the same name.
    Recreate,
    /// Takes a patch's fields off.
    Withdraw,
    /// Stops owning some of a patch's fields, and may give them their earlier values. Another write follows.
    HandOver,
}

#[derive(Debug)]
pub struct ChildWrite {
    pub verb: Verb,
    /// The object as it was seen. Null if there is none.
    pub before: Value,
    pub write: Write,
    /// The garbage collector may be acting on a deletion of the parent that we have not heard of, and this write
    /// would undo its work. So the server is first asked whether the parent is still there.
    pub needs_living_parent: bool,
    /// It deletes a Namespace or CRD that held no child of another parent. No version shows that one has come since,
    /// so the server is asked again first.
    pub needs_no_tenant: bool,
    /// What the object would become after the write that follows, for a preview.
    pub replacement: Option<Value>,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Adopt => "adopt",
            Self::Patch => "patch",
            Self::Release => "release",
            Self::Delete => "delete",
            Self::Recreate => "recreate",
            Self::Withdraw => "withdraw",
            Self::HandOver => "hand-over",
        }
    }
}

impl ChildWrite {
    pub fn new(verb: Verb, before: &Value, write: Write) -> Self {
        Self {
            verb,
            before: before.clone(),
            write,
            needs_living_parent: false,
            needs_no_tenant: false,
            replacement: None,
        }
    }

    pub fn merge(verb: Verb, before: &Value, after: &Value) -> Self {
        Self::new(verb, before, Write::merge(before, after))
    }

    pub fn needing_living_parent(self, needs_living_parent: bool) -> Self {
        Self { needs_living_parent, ..self }
    }
}
