//! The ConfigMap `argocd-cm`. Reading it watches it, so a change is followed at once.

use std::collections::BTreeMap;

use wasmop_sdk::Error;
use wasmop_sdk::k8s_openapi::api::core::v1::ConfigMap;

use crate::Settings;

/// The name of the ConfigMap that holds Argo CD's general settings.
pub const ARGOCD_CM: &str = "argocd-cm";

/// The name of the ConfigMap that holds the flags of Argo CD's programs.
pub const CMD_PARAMS_CM: &str = "argocd-cmd-params-cm";

/// The keys of `argocd-cm` or `argocd-cmd-params-cm`. One that does not exist has none.
#[derive(Clone, Debug, Default)]
pub struct ArgoCdCm(BTreeMap<String, String>);

impl Settings<'_> {
    /// Read once. Without a `read` grant for it the error is `Denied`.
    pub fn argocd_cm(&self) -> Result<&ArgoCdCm, Error> {
        self.argocd_cm.get_or_init(|| self.keys_of(ARGOCD_CM)).as_ref().map_err(Clone::clone)
    }

    /// The same for [`CMD_PARAMS_CM`], which is read each time.
    pub fn cmd_params(&self) -> Result<ArgoCdCm, Error> {
        self.keys_of(CMD_PARAMS_CM)
    }

    fn keys_of(&self, name: &str) -> Result<ArgoCdCm, Error> {
        let found = self.reader.get_if_granted::<ConfigMap>("v1", "ConfigMap", name)?;
        Ok(ArgoCdCm(found.and_then(|found| found.data).unwrap_or_default()))
    }
}

impl ArgoCdCm {
    /// A key's value. As in Argo CD, an empty one is not set.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A key's value, if it is `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_lowercase().parse().ok()
    }

    /// The items of a value that commas divide.
    pub fn list<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(key).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// Every key that is set, with its value, in order.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The values of the keys `resource.customizations.TOPIC.GROUP_KIND`, each with what it is for,
    /// as `resource.customizations` spells that: `GROUP/KIND`, `KIND` in the core group, and `*/*` for `all`.
    pub fn customizations(&self, topic: &str) -> Vec<(String, &str)> {
        let prefix = format!("resource.customizations.{topic}.");
        let entries = self.entries().filter_map(|(key, value)| Some((key.strip_prefix(&prefix)?, value)));
        entries
            .map(|(kind, value)| (if kind == "all" { "*/*".into() } else { kind.replace('_', "/") }, value))
            .collect()
    }
}
