//! Which submodules the Job may clone: those that the host could read under the `sources` grant.

use wasmop_sdk::{ErrorKind, Tree};

use crate::trouble::Trouble;

const MOST: usize = 200;

#[derive(Default)]
pub struct Submodules {
    /// Paths from the root. Each comes after the one that holds it.
    pub granted: Vec<String>,
    /// Why each of the others stays an empty folder.
    pub refusals: Vec<String>,
}

impl Submodules {
    pub fn of(tree: &Tree) -> Result<Self, Trouble> {
        let mut found = Self::default();
        found.add_those_in(tree, "")?;
        Ok(found)
    }

    /// `prefix` is empty, or ends with a slash.
    fn add_those_in(&mut self, tree: &Tree, prefix: &str) -> Result<(), Trouble> {
        let file = match tree.read(&format!("{prefix}.gitmodules")) {
            Ok(file) => file,
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(Trouble::Source(error.message)),
        };
        for path in paths(&String::from_utf8_lossy(&file)) {
            if self.granted.len() + self.refusals.len() >= MOST {
                return Err(unreadable(&format!("the commit has over {MOST} submodules")));
            }
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
            let siblings = tree.entries(format!("{prefix}{parent}").trim_end_matches('/'), false).unwrap_or_default();
            // `.gitmodules` often outlives a submodule.
            if !siblings.iter().any(|entry| entry.path.rsplit('/').next() == Some(name)) {
                continue;
            }
            let path = format!("{prefix}{path}");
            match tree.entries(&path, false) {
                Ok(_) => {
                    self.granted.push(path.clone());
                    self.add_those_in(tree, &format!("{path}/"))?;
                }
                Err(error) if error.kind == ErrorKind::Denied => self.refusals.push(error.message),
                // Without those files, an update might delete what they describe.
                Err(error) => return Err(unreadable(&error.message)),
            }
        }
        Ok(())
    }
}

fn unreadable(cause: &str) -> Trouble {
    Trouble::Source(format!("{cause}; to run without submodules, set submodules: false in the Reconciler's config"))
}

fn paths(gitmodules: &str) -> Vec<String> {
    let settings = gitmodules.lines().filter_map(|line| line.split_once('='));
    let values = settings.filter(|(key, _)| key.trim().eq_ignore_ascii_case("path")).map(|(_, value)| value.trim());
    let bare = values.filter_map(|value| match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim_end),
    });
    bare.filter_map(|path| super::inner_folder("", path).ok()).filter(|path| !path.is_empty()).collect()
}
