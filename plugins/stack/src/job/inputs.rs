//! The arguments and environment of `run.sh`. Secret values are only ever referred to.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Folder;
use crate::record::{Operation, Run};
use crate::source::{Credential, Repository};
use crate::spec::{Referent, SecretKey, Spec};
use crate::stack::{Stack, text};
use crate::trouble::Trouble;

const RESERVED_PREFIX: &str = "WASMOP_";
/// Linux starts no program with an argument or variable of 128 KiB.
const LONGEST_TEXT: usize = 120 << 10;

#[derive(Default)]
pub struct Inputs {
    /// Each is `name=value`.
    pub arguments: Vec<String>,
    /// A later variable replaces an earlier one of the same name.
    pub env: Vec<Value>,
    pub env_from: Vec<Value>,
    /// By key in the run's own Secret.
    pub inline_secrets: BTreeMap<String, String>,
}

/// Keeps the kubelet from expanding `$(NAME)` and `$$`.
pub fn verbatim(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if matches!(letter, '$' | '(') && escaped.ends_with('$') {
            escaped.push('$');
        }
        escaped.push(letter);
    }
    escaped
}

fn passable(field: &str, value: &str) -> Result<String, Trouble> {
    if value.len() > LONGEST_TEXT || value.contains('\0') {
        return Err(Trouble::Spec(format!(
            "{field} is over 120 KiB or holds a NUL; put it in a file of the repository"
        )));
    }
    Ok(verbatim(value))
}

impl Inputs {
    pub fn of(stack: &Stack, spec: &Spec, folder: &Folder, run: &Run) -> Result<Self, Trouble> {
        let mut inputs = Self::default();
        inputs.environment(stack, spec)?;
        inputs.operation(spec, run)?;
        match folder {
            Folder::Stub(project) => inputs.argument("the project", "project", &json!(project).to_string())?,
            Folder::Checkout(repository) => {
                inputs.checkout(stack, spec, repository, &run.goal.commit)?;
                inputs.configuration(spec)?;
                inputs.secret_configuration(stack, spec, run)?;
            }
        }
        Ok(inputs)
    }

    fn argument(&mut self, field: &str, name: &str, value: &str) -> Result<(), Trouble> {
        self.arguments.push(format!("{name}={}", passable(field, value)?));
        Ok(())
    }

    fn flag(&mut self, argument: &str, is_set: bool) {
        self.arguments.extend(is_set.then(|| argument.into()));
    }

    fn variable(&mut self, field: &str, name: &str, value: &str) -> Result<(), Trouble> {
        self.env.push(json!({"name": name, "value": passable(field, value)?}));
        Ok(())
    }

    fn secret_variable(&mut self, name: &str, secret: &SecretKey) {
        self.env.push(json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret.name, "key": secret.key}}}));
    }

    fn environment(&mut self, stack: &Stack, spec: &Spec) -> Result<(), Trouble> {
        self.env.push(json!({"name": "PULUMI_SKIP_UPDATE_CHECK", "value": "true"}));
        // A fresh checkout lacks the secrets provider that the first run wrote to Pulumi.STACK.yaml.
        self.env.push(json!({"name": "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER", "value": "true"}));
        if !spec.backend.is_empty() {
            self.variable("spec.backend", "PULUMI_BACKEND_URL", &spec.backend)?;
        }
        if !spec.access_token_secret.is_empty() {
            self.secret_variable("PULUMI_ACCESS_TOKEN", &SecretKey::new(&spec.access_token_secret, "accessToken"));
        }
        for (name, reference) in &spec.env_refs {
            let field = format!("spec.envRefs.{name}");
            match reference.referent(&field, stack.namespace())? {
                Referent::Secret(secret) => self.secret_variable(name, secret),
                Referent::Literal(value) => self.variable(&field, name, value)?,
            }
        }
        self.env.extend(spec.workspace_template.env());
        self.env_from.extend(spec.envs.iter().map(|name| json!({"configMapRef": {"name": name}})));
        self.env_from.extend(spec.env_secrets.iter().map(|name| json!({"secretRef": {"name": name}})));
        self.env_from.extend(spec.workspace_template.env_from());
        match self.env.iter().map(|variable| text(&variable["name"])).find(|name| name.starts_with(RESERVED_PREFIX)) {
            Some(name) => {
                Err(Trouble::Spec(format!("the variable {name} has the reserved prefix {RESERVED_PREFIX}; rename it")))
            }
            None => Ok(()),
        }
    }

    fn operation(&mut self, spec: &Spec, run: &Run) -> Result<(), Trouble> {
        self.argument("the operation", "operation", run.goal.operation.name())?;
        self.argument("spec.stack", "stack", &spec.stack)?;
        self.flag("unlock=true", run.unlock);
        if run.goal.operation == Operation::Destroy {
            self.flag("option=--run-program=true", spec.run_program);
            return Ok(());
        }
        self.flag("create=true", !spec.use_local_stack_only);
        if !spec.secrets_provider.is_empty() {
            self.argument("spec.secretsProvider", "secrets-provider", &spec.secrets_provider)?;
        }
        self.flag("expect-no-changes=true", spec.refresh && spec.expect_no_refresh_changes);
        self.flag("option=--refresh", spec.refresh && !spec.expect_no_refresh_changes);
        self.flag("option=--target-dependents", spec.target_dependents);
        spec.targets.iter().try_for_each(|urn| self.argument("spec.targets", "target", urn))
    }

    fn checkout(&mut self, stack: &Stack, spec: &Spec, repository: &Repository, commit: &str) -> Result<(), Trouble> {
        self.argument("spec.projectRepo", "repository", &spec.project_repo)?;
        self.argument("the commit", "commit", commit)?;
        self.argument("spec.repoDir", "folder", &repository.folder)?;
        self.flag("shallow=true", spec.shallow);
        if let Some(known_hosts) = &stack.config.known_hosts {
            self.argument("config.knownHosts", "known-hosts", known_hosts)?;
        }
        for (credential, secret) in &repository.login {
            let name = match credential {
                Credential::SshKey => "WASMOP_GIT_KEY",
                Credential::Username => "WASMOP_GIT_USERNAME",
                Credential::SshPassphrase | Credential::Token | Credential::Password => "WASMOP_GIT_PASSWORD",
            };
            self.secret_variable(name, secret);
        }
        Ok(())
    }

    fn configuration(&mut self, spec: &Spec) -> Result<(), Trouble> {
        let mut structured = Map::new();
        for (key, value) in &spec.config {
            let field = format!("spec.config.{key}");
            match value {
                Value::Null => {}
                Value::String(text) => self.argument(&field, "config", &format!("{key}={text}"))?,
                Value::Bool(_) | Value::Number(_) => self.argument(&field, "config", &format!("{key}={value}"))?,
                // The form of `pulumi config --json`.
                _ => drop(structured.insert(key.clone(), json!({"value": value.to_string(), "objectValue": value}))),
            }
        }
        if structured.is_empty() {
            Ok(())
        } else {
            self.argument("spec.config", "config-json", &json!(structured).to_string())
        }
    }

    fn secret_configuration(&mut self, stack: &Stack, spec: &Spec, run: &Run) -> Result<(), Trouble> {
        let mut all: BTreeMap<_, _> = spec.secrets.iter().map(|(key, value)| (key, Referent::Literal(value))).collect();
        for (key, reference) in &spec.secrets_ref {
            all.insert(key, reference.referent(&format!("spec.secretsRef.{key}"), stack.namespace())?);
        }
        for (index, (key, referent)) in all.into_iter().enumerate() {
            let (name, field) = (format!("WASMOP_SECRET_{index}"), format!("the secret configuration {key}"));
            self.argument(&field, "secret", key)?;
            match referent {
                Referent::Secret(secret) => self.secret_variable(&name, secret),
                Referent::Literal(value) => {
                    passable(&field, value)?;
                    self.secret_variable(&name, &SecretKey::new(&run.name, &name));
                    self.inline_secrets.insert(name, value.into());
                }
            }
        }
        Ok(())
    }
}
