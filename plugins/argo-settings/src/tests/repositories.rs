use serde_json::{Value, json};
use wasmop_sdk::SourceKind;

use super::{assert_fails, secret, with_settings};
use crate::Settings;

fn login(secret_type: &str, name: &str, url: &str, project: &str) -> Value {
    secret(secret_type, name, &[("name", name), ("url", url), ("project", project), ("password", "hush")])
}

fn secret_for(settings: &Settings, url: &str, chart: &str, project: &str) -> String {
    let credentials = settings.source(url, chart, project).unwrap().options.credentials;
    credentials.map(|credentials| credentials.secret.name).unwrap_or_default()
}

#[test]
fn a_repositorys_own_credentials_beat_the_longest_template() {
    let secrets = [
        login("repository", "own", " https://Git.example.com/org/own.git\n", ""),
        secret("repository", "bare", &[("url", "https://git.example.com/org/bare"), ("insecure", "true")]),
        login("repo-creds", "org", "https://git.example.com/org/", ""),
        login("repo-creds", "host", "https://git.example.com", ""),
    ];
    with_settings(&secrets, |settings| {
        let chosen = |url| secret_for(settings, url, "", "default");
        assert_eq!(chosen("https://git.example.com/org/own"), "own");
        assert_eq!(chosen("https://git.example.com/org/bare.git"), "org");
        assert_eq!(chosen("https://git.example.com/org-two/x"), "host");
        assert_eq!(chosen("https://git.example.com.example.org/x"), "");
        let options = json!(settings.source("https://git.example.com/org/bare", "", "").unwrap().options);
        assert_eq!(
            (&options["insecure"], &options["credentials"]["password"]),
            (&json!(true), &json!({"key": "password"}))
        );
        assert!(options["credentials"]["token"].is_null());
    });
}

#[test]
fn scoped_credentials_serve_only_their_project() {
    let secrets = [
        login("repository", "shared", "https://git/a", ""),
        login("repository", "red-a", "https://git/a", "red"),
        login("repository", "red-b", "https://git/b", "red"),
    ];
    with_settings(&secrets, |settings| {
        let chosen = |url, project| secret_for(settings, url, "", project);
        assert_eq!([chosen("https://git/a", "red"), chosen("https://git/a", "blue")], ["red-a", "shared"]);
        assert_eq!([chosen("https://git/b", "blue"), chosen("https://git/b", "")], ["", ""]);
    });
}

#[test]
fn charts_are_found_by_url_by_alias_and_in_a_registry() {
    let secrets = [
        login("repository", "stable", "https://charts/", ""),
        login("repository", "registry", "oci.example.com/a", ""),
    ];
    with_settings(&secrets, |settings| {
        assert_eq!(settings.source("@stable", "redis", "").unwrap().url, "https://charts/");
        assert_eq!(secret_for(settings, "https://charts", "redis", ""), "stable");
        assert_eq!(settings.source("oci.example.com/a", "redis", "").unwrap().url, "oci://oci.example.com/a");
        assert_eq!(secret_for(settings, "oci://oci.example.com/a/b", "redis", ""), "registry");
        assert_eq!(secret_for(settings, "oci://oci.example.com/ab", "redis", ""), "");
        assert_eq!(settings.source("oci://oci.example.com/a/b", "", "").unwrap().kind, SourceKind::Oci);
        assert_fails(settings.source("@absent", "redis", ""), "no repository is named \"absent\"");
    });
}

#[test]
fn both_spellings_of_an_ssh_url_get_the_key_and_the_known_hosts() {
    let hosts = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"ssh_known_hosts": "host ssh-ed25519 AAAA"},
        "metadata": {"name": "argocd-ssh-known-hosts-cm", "namespace": "argocd"},
    });
    with_settings(
        &[hosts, secret("repo-creds", "key", &[("url", "git@host:org"), ("sshPrivateKey", "k")])],
        |settings| {
            for url in ["git@host:org/a.git", "ssh://git@host/org/a"] {
                let options = settings.source(url, "", "").unwrap().options;
                assert_eq!(options.known_hosts.as_deref(), Some("host ssh-ed25519 AAAA"));
                assert!(options.credentials.unwrap().ssh_private_key.is_some());
            }
            assert_eq!(settings.source("https://host/org/a", "", "").unwrap().options.known_hosts, None);
        },
    );
}

#[test]
fn an_unsupported_key_is_named_unless_it_is_switched_off() {
    let with = |name, key, value| secret("repository", name, &[("url", &format!("https://git/{name}")), (key, value)]);
    let secrets = [
        with("app", "githubAppID", "7"),
        with("lfs", "enableLfs", "true"),
        with("plain", "enableLfs", "false"),
        secret("repo-creds", "far", &[("url", "https://far"), ("gcpServiceAccountKey", "{}")]),
    ];
    with_settings(&secrets, |settings| {
        assert_fails(settings.source("https://git/app", "", ""), "Secret argocd/app: the key githubAppID");
        assert_fails(settings.source("https://git/lfs", "", ""), "enableLfs");
        assert_fails(settings.source("https://far/a", "", ""), "gcpServiceAccountKey");
        assert!(settings.source("https://git/plain", "", "").is_ok());
    });
}

#[test]
fn a_private_authority_is_trusted_only_for_its_host() {
    let certificates = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "data": {"host": "PEM"},
        "metadata": {"name": "argocd-tls-certs-cm", "namespace": "argocd"},
    });
    with_settings(&[certificates], |settings| {
        let trusted = |url, chart| settings.source(url, chart, "").unwrap().options.ca.is_some();
        assert!(trusted("https://robot@host:8443/a.git", "") && trusted("host/charts", "redis"));
        assert!(!trusted("https://other/host", ""));
    });
}

#[test]
fn a_repository_is_fetched_at_the_url_of_its_secret() {
    with_settings(&[login("repository", "own", "git@git.example.com:Org/own.git", "")], |settings| {
        let fetched = |url| settings.source(url, "", "").unwrap().url;
        assert_eq!(fetched("git@git.example.com/org/own"), "git@git.example.com:Org/own.git");
        assert_eq!(fetched("git@git.example.com:org/other"), "git@git.example.com:org/other");
    });
}

#[test]
fn a_repository_takes_from_its_template_what_it_does_not_say_of_its_app_and_proxy() {
    let app = [("githubAppID", "7"), ("githubAppInstallationID", "0"), ("githubAppPrivateKey", "k")];
    let own = [("url", "https://git/org/own"), ("githubAppInstallationID", "9\n"), ("noProxy", "near")];
    let secrets = [
        secret("repo-creds", "org", &[&app[..], &[("url", "https://git/org"), ("proxy", "http://proxy")]].concat()),
        secret("repository", "own", &own),
        secret("repository", "both", &[&app[..], &[("url", "https://git/org/both"), ("password", "hush")]].concat()),
    ];
    with_settings(&secrets, |settings| {
        let options = |name| json!(settings.source(&format!("https://git/org/{name}"), "", "").unwrap().options);
        let mut app = json!({"id": "7", "privateKey": {"key": "githubAppPrivateKey"}});
        assert_eq!(options("other")["credentials"]["githubApp"], app);
        assert_eq!(json!(settings.github_app("org").unwrap().1), app);
        app["installationId"] = json!("9");
        assert_eq!(options("own")["credentials"]["githubApp"], app);
        let proxy = &options("own")["proxy"];
        assert_eq!((&proxy["secret"]["name"], &proxy["noProxy"]), (&json!("org"), &json!("near")));
        assert!(options("both")["credentials"]["githubApp"].is_null() && options("both")["proxy"].is_null());
    });
}
