//! Whether a git URL is that of a repository whose web address a push named.

use url::Url;

/// As in Argo CD, the scheme, user, port, case and `.git` do not matter, nor does a host's `ssh.` or `altssh.`.
pub fn is_same_repository(git: &Url, web: &Url) -> bool {
    let host = |url: &Url| url.host_str().unwrap_or_default().to_lowercase();
    let path = |url: &Url| url.path().to_lowercase().trim_matches('/').trim_end_matches(".git").to_owned();
    matches!(host(git).strip_suffix(&host(web)), Some("" | "ssh." | "altssh.")) && path(git) == path(web)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kind, endpoint};

    #[test]
    fn every_spelling_of_the_repository_matches_and_no_other_repository_does() {
        let web = "https://git.test/Org/app".parse().unwrap();
        let matches = |text| is_same_repository(&endpoint::parse(Kind::Git, text).unwrap().0, &web);
        for text in [
            "https://GIT.test/org/App.git",
            "http://me@git.test:8080/org/app/",
            "git@git.test:org/app.git",
            "ssh://git@ssh.git.test:443/org/app.git",
            "ssh://git@altssh.git.test:443/org/app",
        ] {
            assert!(matches(text), "{text}");
        }
        for text in ["https://git.test/org/app2", "https://git.test/x/org/app", "https://mygit.test/org/app"] {
            assert!(!matches(text), "{text}");
        }
    }
}
