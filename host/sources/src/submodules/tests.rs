//! Which submodules are fetched, from where and as whom. No server is asked.

use futures::FutureExt;

use super::*;
use crate::tree::snapshot::Writer;

fn source(url: &str) -> Source {
    Source {
        kind: Kind::Git,
        url: url.into(),
        chart: None,
        tag_prefix: None,
        credentials: Credentials { password: Some("hush".into()), ..Credentials::default() },
        known_hosts: None,
        insecure: true,
        proxy: None,
        allowed: Arc::new(|url| url.host_str() != Some("denied.test")),
    }
}

fn commit(gitmodules: &str, paths: &[&str]) -> Tree {
    let mut writer = Writer::in_memory(String::new(), 0);
    let file = writer.store(gitmodules.as_bytes()).unwrap();
    writer.add(".gitmodules", file).unwrap();
    for path in paths {
        writer.add(path, Node::Submodule).unwrap();
        writer.submodules.insert((*path).into(), "1".repeat(40));
    }
    writer.finish()
}

fn declaring(path: &str, url: &str) -> String {
    format!("[submodule \"{path}\"]\n\tpath = {path}\n\turl = {url}\n")
}

/// A tree whose file `asked` says how it was asked for.
fn echo(question: &Question, _: &Content) -> Tree {
    let Endpoint { url, path, credentials, insecure, .. } = &question.endpoint;
    let login = if credentials.password.is_some() && *insecure { "as the source" } else { "as nobody" };
    assert_eq!(credentials.password.is_some(), *insecure);
    Tree::from_files("", &[("asked", format!("{url} {path} {login}").as_bytes())]).unwrap()
}

async fn joined(url: &str, root: Tree, serve: fn(&Question, &Content) -> Tree) -> Arc<Tree> {
    let open = |question, content| async move { Ok(Arc::new(serve(&question, &content))) }.boxed();
    Submodules::join(&source(url), Arc::new(root), &open, &Failures::default()).await.unwrap()
}

fn said(tree: &Tree, path: &str) -> String {
    tree.read(path).map_or_else(|error| error.to_string(), |bytes| String::from_utf8(bytes).unwrap())
}

#[tokio::test]
async fn a_url_is_read_as_git_reads_it_and_only_the_same_server_gets_the_login() {
    for (parent, url, expected) in [
        ("https://a.test/org/app.git/", "../lib.git", "https://a.test/org/lib.git /org/lib.git as the source"),
        ("https://a.test/org/app", "./lib", "https://a.test/org/app/lib /org/app/lib as the source"),
        ("git@a.test:org/app.git", "../../x/lib.git/", "ssh://git@a.test/x/lib.git x/lib.git as the source"),
        ("ssh://git@a.test:2222/srv/app", "../lib", "ssh://git@a.test:2222/srv/lib /srv/lib as the source"),
        ("ssh://git@a.test:22/app", "git@A.test:lib", "ssh://git@a.test/lib lib as the source"),
        ("https://a.test/app", "https://b.test/lib", "as nobody"),
        ("https://a.test/app", "https://a.test:8443/lib", "as nobody"),
        ("https://a.test/app", "http://a.test/lib", "as nobody"),
        ("https://a.test/app", "git@a.test:lib", "as nobody"),
        ("https://a.test/app", "https://a.test@b.test/lib", "as nobody"),
        ("https://a.test/app", "../../b.test/lib", "leaves the server"),
        ("https://a.test/app", "https://denied.test/lib", "spec.permissions.sources"),
        ("https://a.test/app", "/srv/lib", "is a local path"),
        ("https://a.test/app", "ext::helper", "has a scheme"),
        ("https://a.test/app", "../old\n[submodule \"a\"]\npath = lib\nurl = ../new", "/new as the source"),
        ("https://a.test/app", "", "has no url"),
        ("https://a.test/app", "../lib\n[", "syntax"),
    ] {
        let said = said(&*joined(parent, commit(&declaring("lib", url), &["lib"]), echo).await, "lib/asked");
        assert!(said.contains(expected), "{parent} {url}: {said}");
    }
}

#[tokio::test]
async fn gitmodules_may_have_a_bom_crlf_comments_quotes_and_split_sections() {
    let text =
        "\u{feff}# ours\r\n[Submodule \"x\"]\r\n  PATH = \"my lib\" ; why\r\n[submodule \"x\"]\r\nurl=../lib\r\n";
    let tree = joined("https://a.test/app", commit(text, &["my lib"]), echo).await;
    assert_eq!(said(&tree, "my lib/asked"), "https://a.test/lib /lib as the source");
}

#[tokio::test]
async fn a_submodule_that_git_skips_is_an_empty_folder() {
    let root = commit(&declaring("lib", "https://denied.test/lib\n\tupdate = none"), &["lib"]);
    let tree = joined("https://a.test/app", root, |_, _| panic!("it was fetched")).await;
    assert_eq!(tree.entries("", true).unwrap()[1].kind, crate::EntryKind::Directory);
    assert!(tree.entries("lib", true).unwrap().is_empty());
    assert!(matches!(tree.read("lib/x"), Err(Error::NoPath { .. })) && !tree.has_missed());
}

#[tokio::test]
async fn a_submodule_that_does_not_come_holds_up_no_other() {
    let text = declaring("slow", "../slow") + &declaring("quick", "../quick");
    let (source, failures) = (source("https://a.test/app"), Failures::default());
    let root = Arc::new(commit(&text, &["slow", "quick"]));
    // After a failure the wait is short.
    let down = |_, _| async { Err(Error::Interrupted { cause: "down".into() }) }.boxed();
    Submodules::join(&source, root.clone(), &down, &failures).await.unwrap();
    let open = |question: Question, content: Content| match question.endpoint.path.as_str() {
        "/slow" => futures::future::pending().boxed(),
        _ => async move { Ok(Arc::new(echo(&question, &content))) }.boxed(),
    };
    let tree = Submodules::join(&source, root, &open, &failures).await.unwrap();
    assert!(tree.read("quick/asked").is_ok() && said(&tree, "slow/asked").contains("the fetch goes on"));
}

#[tokio::test]
async fn depth_and_number_are_limited() {
    let endless = |_: &Question, _: &Content| commit(&declaring("in", "./in"), &["in"]);
    let tree = joined("https://a.test/app", commit(&declaring("in", "./in"), &["in"]), endless).await;
    assert!(tree.read(&format!("{}.gitmodules", "in/".repeat(limits::SUBMODULE_DEPTH))).is_ok());
    assert!(said(&tree, &format!("{}x", "in/".repeat(limits::SUBMODULE_DEPTH + 1))).contains("8 levels"));

    let paths: Vec<_> = (0..=limits::SUBMODULES).map(|number| format!("{number:03}")).collect();
    let text: String = paths.iter().map(|path| declaring(path, "../lib")).collect();
    let tree =
        joined("https://a.test/app", commit(&text, &Vec::from_iter(paths.iter().map(String::as_str))), echo).await;
    assert!(tree.read("099/asked").is_ok() && said(&tree, "100/asked").contains("100 submodules"));
}

#[tokio::test]
async fn a_tree_that_the_first_release_cached_is_fetched_again_for_its_commits() {
    let mut cached = commit(&declaring("lib", "../lib"), &["lib"]);
    cached.index.submodules = None;
    let serve = |question: &Question, content: &Content| match content {
        Content::CommitAgain(_) => commit(&declaring("lib", "../lib"), &["lib"]),
        _ => echo(question, content),
    };
    assert!(joined("https://a.test/app", cached, serve).await.read("lib/asked").is_ok());
}
