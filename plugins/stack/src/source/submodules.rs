//! Which submodules the Job clones, and which may stay empty folders.
//!
//! The Job clones those that the host could read under the `sources` grant. A program that finds
//! files missing may delete what they describe, so few of the others may be left out.

use std::collections::BTreeMap;

use wasmop_sdk::{ErrorKind, Tree};

use crate::trouble::Trouble;

/// The paths must fit in an annotation.
const MOST: usize = 100;
const LONGEST_PATH: usize = 512;

/// Whether an update cloned each submodule, by path.
pub type Cloned = BTreeMap<String, bool>;

/// By path from the root, so each comes after the one that holds it.
#[derive(Default)]
pub struct Submodules(BTreeMap<String, Access>);

enum Access {
    Readable,
    NotGranted(String),
    Unreadable(String),
}

impl Submodules {
    pub fn of(tree: &Tree) -> Result<Self, Trouble> {
        let mut found = Self::default();
        found.add_those_in(tree, "")?;
        Ok(found)
    }

    pub fn cloned(&self) -> Cloned {
        self.0.iter().map(|(path, access)| (path.clone(), matches!(access, Access::Readable))).collect()
    }

    /// Why each of those that are not cloned stays empty.
    pub fn refusals(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|access| match access {
            Access::Readable => None,
            Access::NotGranted(cause) | Access::Unreadable(cause) => Some(cause.as_str()),
        })
    }

    /// `earlier` is of the last update, or None if that did without submodules altogether.
    pub fn check_none_is_missed(&self, earlier: Option<&Cloned>) -> Result<(), Trouble> {
        let Some(earlier) = earlier else { return Ok(()) };
        for (path, access) in &self.0 {
            match (access, earlier.get(path)) {
                (Access::Readable, _) | (_, Some(false)) | (Access::NotGranted(_), None) => {}
                (Access::NotGranted(cause) | Access::Unreadable(cause), _) => return Err(missed(cause)),
            }
        }
        Ok(())
    }

    /// `prefix` is empty, or ends with a slash.
    fn add_those_in(&mut self, tree: &Tree, prefix: &str) -> Result<(), Trouble> {
        let file = match tree.read(&format!("{prefix}.gitmodules")) {
            Ok(file) => file,
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(Trouble::Source(error.message)),
        };
        for path in paths(&String::from_utf8_lossy(&file)) {
            let path = format!("{prefix}{path}");
            if self.0.len() >= MOST || path.len() > LONGEST_PATH {
                return Err(missed(&format!("the commit has over {MOST} submodules, or a path of over 512 bytes")));
            }
            match tree.entries(&path, false) {
                // As with `update = none`, whose URL the host has not held against the grant.
                Ok(entries) if entries.is_empty() => {}
                Ok(_) => {
                    self.0.insert(path.clone(), Access::Readable);
                    self.add_those_in(tree, &format!("{path}/"))?;
                }
                // `.gitmodules` often outlives a submodule.
                Err(error) if error.kind == ErrorKind::NotFound || tree.read(&path).is_ok() => {}
                Err(error) => {
                    let access = if error.kind == ErrorKind::Denied { Access::NotGranted } else { Access::Unreadable };
                    self.0.insert(path, access(error.message));
                }
            }
        }
        Ok(())
    }
}

fn missed(cause: &str) -> Trouble {
    Trouble::Source(format!(
        "{cause}; to run without a submodule, give it `update = none` in .gitmodules, or set submodules: false in the \
         Reconciler's config"
    ))
}

/// Of those that `git submodule update` would clone.
fn paths(gitmodules: &str) -> Vec<String> {
    let lines: Vec<_> = gitmodules.lines().map(str::trim).collect();
    let sections = lines.split(|line| line.starts_with('['));
    let wanted = sections.filter(|section| setting(section, "update") != Some("none"));
    let paths = wanted.filter_map(|section| super::inner_folder("", setting(section, "path")?).ok());
    paths.filter(|path| !path.is_empty()).collect()
}

fn setting<'a>(section: &[&'a str], name: &str) -> Option<&'a str> {
    let mut settings = section.iter().filter_map(|line| line.split_once('='));
    let value = settings.rfind(|(key, _)| key.trim().eq_ignore_ascii_case(name))?.1.trim();
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim_end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_stays_empty_only_if_no_resource_can_depend_on_it() {
        let earlier = Cloned::from([("cloned".into(), true), ("empty".into(), false)]);
        for (path, if_not_granted, if_unreadable) in
            [("cloned", false, false), ("empty", true, true), ("new", true, false)]
        {
            let cases =
                [(Access::NotGranted("no".into()), if_not_granted), (Access::Unreadable("no".into()), if_unreadable)];
            for (access, may_run) in cases {
                let submodules = Submodules([(path.into(), access)].into());
                assert_eq!(submodules.check_none_is_missed(Some(&earlier)).is_ok(), may_run, "{path}");
                assert!(submodules.check_none_is_missed(None).is_ok());
            }
        }
    }

    #[test]
    fn gitmodules_is_read_as_git_reads_it() {
        let file = "\u{feff}[submodule \"a\"]\r\n\tPath = a b # ours\r\n[submodule \"docs\"]\nupdate = none\npath = docs\n\
                    [submodule \"c\"]\n# path = old\npath = \"c;d\"\n[submodule \"out\"]\npath = ../out\n";
        assert_eq!(paths(file), ["a b", "c;d"]);
    }
}
