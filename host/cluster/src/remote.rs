//! Credentials for other clusters, which a tenant may have written.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;
use wasmop_model::json;
use wasmop_registry::Proxy;

/// The credential commands that the host's own flags allow.
#[derive(Clone, Default)]
pub struct ExecPolicy {
    /// Each is a command and its first arguments.
    pub commands: Vec<String>,
    pub variables: Vec<String>,
}

/// The `cluster` and `user` of a kubeconfig.
#[derive(Default)]
pub struct RemoteLogin {
    cluster: Value,
    user: Value,
    /// Never a kubeconfig's: it must be asked for, and granted.
    pub proxy: Option<Proxy>,
}

/// The kubeconfig keys that are followed. Others name local files, proxies or programs.
const CLUSTER_KEYS: [&str; 6] = [
    "server",
    "certificate-authority-data",
    "insecure-skip-tls-verify",
    "tls-server-name",
    "disable-compression",
    "extensions",
];
const USER_KEYS: [&str; 9] = [
    "token",
    "username",
    "password",
    "client-certificate-data",
    "client-key-data",
    "exec",
    "as",
    "as-groups",
    "extensions",
];

impl RemoteLogin {
    /// From the current context, or the only one.
    pub fn from_kubeconfig(text: &str) -> Result<Self, String> {
        // The parser's own message could quote a credential.
        let config: Value = serde_saphyr::from_str(text).map_err(|_| "the kubeconfig is not valid YAML")?;
        let named = |list: &str, part: &str, name: &Value| {
            let entry = match json::items(&config[list]) {
                [only] if json::text(name).is_empty() => Some(only),
                entries => entries.iter().find(|entry| entry["name"] == *name),
            };
            entry.map(|entry| entry[part].clone())
        };
        let context =
            named("contexts", "context", &config["current-context"]).ok_or("the kubeconfig has no current context")?;
        Ok(Self {
            cluster: named("clusters", "cluster", &context["cluster"])
                .ok_or("the kubeconfig lacks its context's cluster")?,
            user: named("users", "user", &context["user"]).unwrap_or_default(),
            proxy: None,
        })
    }

    /// Sets a kubeconfig key, such as `token` or `client-key-data`, to a value that is not yet base64.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = match value.into() {
            Value::String(pem) if key.ends_with("-data") => BASE64_STANDARD.encode(pem).into(),
            other => other,
        };
        let part = if CLUSTER_KEYS.contains(&key) { &mut self.cluster } else { &mut self.user };
        json::object_at(part, &[]).insert(key.into(), value);
    }

    pub fn server(&self) -> Result<Url, String> {
        let url = Url::parse(json::text(&self.cluster["server"])).ok();
        let plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        url.filter(plain).ok_or_else(|| "the cluster's server must be an https:// URL with no login or query".into())
    }

    pub fn has_ca(&self) -> bool {
        !json::text(&self.cluster["certificate-authority-data"]).is_empty()
    }

    pub(crate) fn checked(mut self, policy: &ExecPolicy) -> Result<Value, String> {
        for (part, known) in [(&self.cluster, &CLUSTER_KEYS[..]), (&self.user, &USER_KEYS[..])] {
            if let Some((key, _)) =
                json::fields(part).find(|(key, value)| !known.contains(&key.as_str()) && !value.is_null())
            {
                return Err(format!(
                    "the kubeconfig sets `{key}`, but a kubeconfig from a Secret may not name a local file, proxy or provider; \
                     put the credentials in it, as `kubectl config view --flatten --minify` does"
                ));
            }
        }
        if let Some(exec) = self.user.get_mut("exec").filter(|exec| !exec.is_null()) {
            *exec = policy.check(exec)?;
        }
        // What is dialled is what the grant was checked against.
        self.set("server", String::from(self.server()?));
        Ok(json!({
            "clusters": [{"name": "it", "cluster": self.cluster}],
            "users": [{"name": "it", "user": json::object_at(&mut self.user, &[])}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }))
    }
}

impl ExecPolicy {
    /// The parts of an `exec` entry that are to be used. `env` may be a list, as in a kubeconfig, or a map.
    fn check(&self, exec: &Value) -> Result<Value, String> {
        let (command, arguments) = (json::text(&exec["command"]), json::items(&exec["args"]));
        let words: Vec<_> = std::iter::once(command).chain(arguments.iter().map(json::text)).collect();
        let allows = |allowed: &String| {
            let prefix: Vec<_> = allowed.split_whitespace().collect();
            !prefix.is_empty() && words.starts_with(&prefix)
        };
        if !self.commands.iter().any(allows) {
            return Err(format!(
                "the cluster's credentials would run the command `{command}`; to allow that, start wasmop with \
                 --allow-exec and the command with its first arguments"
            ));
        }
        let listed =
            json::items(&exec["env"]).iter().map(|variable| (json::text(&variable["name"]), &variable["value"]));
        let variables: Vec<_> =
            listed.chain(json::fields(&exec["env"]).map(|(name, value)| (name.as_str(), value))).collect();
        if let Some((name, _)) =
            variables.iter().find(|(name, _)| !self.variables.iter().any(|allowed| allowed == name))
        {
            return Err(format!(
                "the cluster's credentials would set {name} for `{command}`; to allow that, start wasmop with --allow-exec-env {name}"
            ));
        }
        Ok(json!({
            "apiVersion": exec["apiVersion"].as_str().unwrap_or("client.authentication.k8s.io/v1beta1"),
            "command": command,
            "args": arguments,
            "env": variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect::<Value>(),
            "interactiveMode": "Never",
            "provideClusterInfo": exec["provideClusterInfo"] == true,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(user: Value, commands: &[&str]) -> Result<Value, String> {
        let policy =
            ExecPolicy { commands: commands.iter().map(|&command| command.into()).collect(), variables: Vec::new() };
        RemoteLogin { cluster: json!({"server": "https://a.test"}), user, proxy: None }.checked(&policy)
    }

    #[test]
    fn keys_that_reach_into_the_host_are_refused_by_name() {
        for key in ["tokenFile", "client-certificate", "client-key", "auth-provider"] {
            assert!(check(json!({key: "/etc/x"}), &[]).unwrap_err().contains(key));
        }
    }

    #[test]
    fn a_command_runs_only_with_the_allowed_first_arguments_and_variables() {
        let exec = |arguments: Value, env: Value| json!({"exec": {"command": "aws", "args": arguments, "env": env}});
        let allowed = ["aws eks get-token"];
        assert!(check(exec(json!(["eks", "get-token", "--cluster-name", "a"]), json!(null)), &allowed).is_ok());
        assert!(check(exec(json!(["s3", "cp"]), json!(null)), &allowed).is_err());
        assert!(check(exec(json!(["eks", "get-token"]), json!({"LD_PRELOAD": "x"})), &allowed).is_err());
        assert!(check(exec(json!([]), json!(null)), &[""]).is_err());
    }
}
