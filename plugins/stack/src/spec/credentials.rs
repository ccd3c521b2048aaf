//! References to values, and the ways to log in to git.

use serde::Deserialize;

use super::Others;
use crate::trouble::Trouble;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Reference {
    r#type: String,
    secret: Option<SecretKey>,
    literal: Option<Literal>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct SecretKey {
    namespace: String,
    pub name: String,
    pub key: String,
}

#[derive(Deserialize)]
struct Literal {
    value: String,
}

pub enum Referent<'a> {
    Secret(&'a SecretKey),
    Literal(&'a str),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GitAuth {
    pub ssh_auth: Option<SshAuth>,
    pub access_token: Option<Reference>,
    pub github_app: Option<GitHubAppAuth>,
    pub basic_auth: Option<BasicAuth>,
    #[serde(flatten)]
    pub other: Others,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SshAuth {
    pub ssh_private_key: Reference,
    pub password: Option<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BasicAuth {
    pub user_name: Reference,
    pub password: Reference,
}

#[derive(Deserialize)]
pub struct GitHubAppAuth {
    #[serde(rename = "appID")]
    pub app_id: Reference,
    #[serde(rename = "installationID")]
    pub installation_id: Reference,
    #[serde(rename = "privateKey")]
    pub private_key: Reference,
}

impl SecretKey {
    pub fn new(name: &str, key: &str) -> Self {
        Self { namespace: String::new(), name: name.into(), key: key.into() }
    }
}

impl Reference {
    /// `field` is where it stands, in a Stack of this namespace.
    pub fn referent(&self, field: &str, namespace: &str) -> Result<Referent<'_>, Trouble> {
        let problem = match (self.r#type.as_str(), &self.secret, &self.literal) {
            ("Secret", Some(secret), _) if !["", namespace].contains(&secret.namespace.as_str()) => {
                format!("names a Secret in the namespace {}; copy it to the Stack's", secret.namespace)
            }
            ("Secret", Some(secret), _) if !secret.name.is_empty() && !secret.key.is_empty() => {
                return Ok(Referent::Secret(secret));
            }
            ("Secret", ..) => "needs secret.name and secret.key".into(),
            ("Literal", _, Some(literal)) => return Ok(Referent::Literal(&literal.value)),
            ("Literal", ..) => "needs literal.value".into(),
            (other, ..) => format!("has the type {other:?}, which is not supported; use Secret or Literal"),
        };
        Err(Trouble::Spec(format!("{field} {problem}")))
    }
}
