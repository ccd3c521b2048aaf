//! Which parent `tree`, `action` and `record` are about.

use std::sync::Arc;

use anyhow::{Context, bail};
use wasmop_cluster::Connection;
use wasmop_model::names::is_valid_name;
use wasmop_model::{Catalog, ObjectId, Resource};
use wasmop_viewer::is_namespace_letter;

#[derive(clap::Args)]
pub struct ParentFlags {
    /// The parent. KIND may be a plural or short name, with or without `.GROUP`
    #[arg(value_name = "KIND/NAME")]
    pub(crate) parent: String,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_parser = namespace)]
    pub(crate) namespace: Option<String>,
}

/// A parent as it was typed, of a kind that is yet to be looked up.
pub struct NamedParent<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

impl ParentFlags {
    pub fn parse(&self) -> anyhow::Result<NamedParent<'_>> {
        let parts = self.parent.split_once('/').filter(|(_, name)| is_valid_name(name));
        let (kind, name) = parts.context("name the parent as KIND/NAME")?;
        Ok(NamedParent { kind, namespace: self.namespace.as_deref(), name })
    }
}

impl NamedParent<'_> {
    pub async fn locate(&self, cluster: &Connection, own_namespace: &str) -> anyhow::Result<(Arc<Resource>, ObjectId)> {
        let resource = find(&*cluster.discovery.catalog().await?, self.kind)?;
        let namespace = if resource.namespaced { self.namespace.unwrap_or(own_namespace) } else { "" };
        let id = resource.kind.object(namespace, self.name);
        Ok((resource, id))
    }
}

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(is_namespace_letter);
    is_name.then(|| text.into()).ok_or("a namespace has only lower-case letters, digits and dashes")
}

fn find(catalog: &Catalog, text: &str) -> anyhow::Result<Arc<Resource>> {
    let (name, group) = text.split_once('.').map_or((text, None), |(name, group)| (name, Some(group)));
    let is_called = |resource: &Resource| {
        [&resource.kind.kind, &resource.plural]
            .into_iter()
            .chain(&resource.short_names)
            .any(|known| known.eq_ignore_ascii_case(name))
    };
    let mut found: Vec<_> = catalog
        .resources()
        .filter(|resource| is_called(resource) && group.is_none_or(|group| group == resource.kind.group()))
        .collect();
    found.dedup_by(|later, first| later.kind.same_kind(&first.kind));
    match found[..] {
        [] => bail!("the cluster has no kind called {text}"),
        [only] => Ok(only.clone()),
        _ => bail!(
            "{text} could be {}; say which",
            found
                .iter()
                .map(|resource| format!("{}.{}", resource.plural, resource.kind.group()))
                .collect::<Vec<_>>()
                .join(" or ")
        ),
    }
}
