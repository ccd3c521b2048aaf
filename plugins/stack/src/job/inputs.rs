//! The arguments and environment of `run.sh`. Secret values are only ever referred to.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::configuration::{self, Setting};
use crate::record::{Operation, Run};
use crate::source::Source;
use crate::source::git::{Credential, Repository};
use crate::source::submodules::Submodules;
use crate::spec::{Container, Referent, SecretKey, Spec};
use crate::stack::{Stack, text};
use crate::trouble::Trouble;

const RESERVED_PREFIX: &str = "WASMOP_";
/// Linux starts no program with an argument or variable of 128 KiB.
const LONGEST_TEXT: usize = 120 << 10;
/// Escaping may make a piece of a file twice as long.
const LONGEST_PIECE: usize = 60 << 10;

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
    /// For the init container that only puts the source in place.
    pub fn to_fetch(stack: &Stack, spec: &Spec, source: &Source, run: &Run) -> Result<Self, Trouble> {
        let (mut inputs, template) = (Self::default(), &spec.workspace_template);
        inputs.environment(stack, spec, template.containers().chain(template.fetch_container()))?;
        inputs.flag("operation=fetch", true);
        inputs.source(stack, spec, source, run)?;
        Ok(inputs)
    }

    pub fn to_run(stack: &Stack, spec: &Spec, source: &Source, run: &Run, is_fetched: bool) -> Result<Self, Trouble> {
        let (mut inputs, is_stub) = (Self::default(), matches!(source, Source::Stub(_)));
        inputs.environment(stack, spec, spec.workspace_template.containers())?;
        inputs.operation(spec, run)?;
        inputs.source(stack, spec, if is_fetched && !is_stub { &Source::Workspace } else { source }, run)?;
        if source.is_unseen() {
            inputs.unseen_project(run)?;
        }
        // Destroy needs them too, for the credentials that they give.
        for name in &spec.environment {
            inputs.argument("spec.environment", "environment", name)?;
        }
        if !is_stub {
            inputs.configuration(stack, spec)?;
            inputs.secret_configuration(stack, spec, run)?;
        }
        Ok(inputs)
    }

    pub fn submodules(&mut self, submodules: &Submodules) -> Result<(), Trouble> {
        for (path, _) in submodules.cloned().iter().filter(|(_, is_cloned)| **is_cloned) {
            self.argument("a submodule's path", "submodule", path)?;
        }
        Ok(())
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

    fn environment<'a>(
        &mut self,
        stack: &Stack,
        spec: &Spec,
        given: impl Iterator<Item = &'a Container>,
    ) -> Result<(), Trouble> {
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
        self.env_from.extend(spec.envs.iter().map(|name| json!({"configMapRef": {"name": name}})));
        self.env_from.extend(spec.env_secrets.iter().map(|name| json!({"secretRef": {"name": name}})));
        for container in given {
            self.env.extend(container.env.clone());
            self.env_from.extend(container.env_from.clone());
        }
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
        self.flag("unlock=true", run.unlock && run.goal.operation != Operation::Preview);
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

    fn source(&mut self, stack: &Stack, spec: &Spec, source: &Source, run: &Run) -> Result<(), Trouble> {
        match source {
            Source::Git(repository) => self.checkout(stack, spec, repository, &run.goal.commit),
            Source::Flux(artifact) => {
                self.argument("the artifact's URL", "artifact", &artifact.url)?;
                self.argument("the artifact's digest", "digest", &artifact.digest)?;
                self.argument("spec.fluxSource.dir", "folder", &artifact.folder)
            }
            Source::Program(program) => {
                let mut rest = program.file.as_str();
                while !rest.is_empty() {
                    let (piece, later) = rest.split_at(rest.floor_char_boundary(LONGEST_PIECE));
                    self.argument("the Program", "program", piece)?;
                    rest = later;
                }
                Ok(())
            }
            Source::Local(folder) => self.argument("spec.workspaceTemplate.spec.local.dir", "local", folder),
            Source::Workspace => self.argument("the workspace", "local", "workspace"),
            Source::Stub(project) => self.argument("the project", "project", &json!(project).to_string()),
        }
    }

    /// The script reports the project. It destroys only the one that was deployed.
    fn unseen_project(&mut self, run: &Run) -> Result<(), Trouble> {
        self.flag("report-project=true", true);
        if let (Operation::Destroy, Some(project)) = (run.goal.operation, &run.project) {
            self.argument("the project", "deployed-project", &project.name)?;
            self.argument("the backend", "deployed-backend", project.backend.as_ref().map_or("", |it| &it.url))?;
        }
        Ok(())
    }

    fn checkout(&mut self, stack: &Stack, spec: &Spec, repository: &Repository, commit: &str) -> Result<(), Trouble> {
        self.argument("spec.projectRepo", "repository", &spec.project_repo)?;
        self.argument("the commit", "commit", commit)?;
        self.argument("spec.repoDir", "folder", &repository.folder)?;
        self.flag("shallow=true", spec.shallow);
        if let Some(known_hosts) = &stack.config.known_hosts {
            self.argument("config.knownHosts", "known-hosts", known_hosts)?;
        }
        if let Some(url) = repository.github_api() {
            self.argument("spec.projectRepo", "github-api", url)?;
        }
        for (credential, secret) in &repository.login {
            let name = match credential {
                Credential::SshKey => "WASMOP_GIT_KEY",
                Credential::AppId => "WASMOP_GIT_APP",
                Credential::AppInstallation => "WASMOP_GIT_INSTALLATION",
                Credential::AppKey => "WASMOP_GIT_APP_KEY",
                Credential::Username => "WASMOP_GIT_USERNAME",
                Credential::SshPassphrase | Credential::Token | Credential::Password => "WASMOP_GIT_PASSWORD",
            };
            self.secret_variable(name, secret);
        }
        Ok(())
    }

    fn configuration(&mut self, stack: &Stack, spec: &Spec) -> Result<(), Trouble> {
        let mut structured = Map::new();
        for (key, Setting { field, value }) in configuration::settings(stack, spec)? {
            match &value {
                Value::Null => {}
                Value::String(text) => self.argument(&field, "config", &format!("{key}={text}"))?,
                Value::Bool(_) | Value::Number(_) => self.argument(&field, "config", &format!("{key}={value}"))?,
                // The form of `pulumi config --json`.
                _ => {
                    structured.insert(key.into(), json!({"value": value.to_string(), "objectValue": value}));
                }
            }
        }
        if structured.is_empty() {
            Ok(())
        } else {
            self.argument("the JSON of spec.config and configRef", "config-json", &json!(structured).to_string())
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
