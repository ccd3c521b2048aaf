use serde::Serialize;

/// Something that a user can ask of a parent, with `wasmop action`.
#[derive(Clone, Debug, Serialize)]
pub struct DeclaredAction {
    name: &'static str,
    description: &'static str,
    arguments: Vec<DeclaredArgument>,
}

/// An argument of an action. The host checks it before the plugin sees it.
#[derive(Clone, Debug, Serialize)]
pub struct DeclaredArgument {
    name: &'static str,
    description: &'static str,
    #[serde(rename = "type")]
    value_type: &'static str,
    required: bool,
}

impl DeclaredAction {
    /// An action with no arguments.
    pub fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description, arguments: Vec::new() }
    }

    /// Adds an argument.
    pub fn argument(mut self, argument: DeclaredArgument) -> Self {
        self.arguments.push(argument);
        self
    }
}

impl DeclaredArgument {
    /// An optional string.
    pub fn string(name: &'static str, description: &'static str) -> Self {
        Self { name, description, value_type: "string", required: false }
    }

    /// An optional whole number.
    pub fn integer(name: &'static str, description: &'static str) -> Self {
        Self { value_type: "integer", ..Self::string(name, description) }
    }

    /// An optional `true` or `false`.
    pub fn boolean(name: &'static str, description: &'static str) -> Self {
        Self { value_type: "boolean", ..Self::string(name, description) }
    }

    /// The user must give it.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }
}
