use serde_json::{Value, json};

use super::{assert_fails, secret, with_settings};

fn project(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
        "metadata": {"name": name, "namespace": "argocd"}, "spec": spec,
    })
}

#[test]
fn only_the_default_project_may_be_absent_and_then_it_permits_all() {
    with_settings(&[], |settings| {
        let project = settings.project("").unwrap();
        project.check_repository("git@host:a/b").unwrap();
        project.check_destination(&settings.clusters().unwrap()[0], "any").unwrap();
        project.check_kind("", "Namespace", "any", false).unwrap();
        assert_fails(settings.project("red"), "no AppProject \"red\" in argocd");
    });
    with_settings(&[project("default", json!({}))], |settings| {
        assert_fails(settings.project("").unwrap().check_repository("https://git/a"), "spec.sourceRepos");
    });
}

#[test]
fn a_repository_needs_one_rule_satisfied_and_no_denial() {
    let projects = [
        project("some", json!({"sourceRepos": ["https://Git/org/*.git", "git@host:**", "!https://git/org/secret*"]})),
        project("most", json!({"sourceRepos": ["!https://git/old**"]})),
        project("narrow", json!({"sourceRepos": ["https://git/org/*"]})),
        project("broken", json!({"sourceRepos": ["*", "!https://git/[a"]})),
    ];
    with_settings(&projects, |settings| {
        let check = |name, url| settings.project(name).unwrap().check_repository(url);
        assert!(check("some", "https://git/org/a.git").is_ok() && check("some", "ssh://git@host/a/b").is_ok());
        assert!(check("some", "https://git/org/Secrets.git/").is_err());
        assert!(check("most", "https://git/new/a").is_ok() && check("most", "https://git/older/a").is_err());
        assert!(check("narrow", "https://git/org/a").is_ok() && check("narrow", "https://git/org/a/b").is_err());
        assert_fails(check("broken", "https://git/a"), "not a valid glob");
    });
}

#[test]
fn a_destination_matches_by_server_or_name_and_a_denial_wins() {
    let destinations = json!([
        {"server": "https://*", "namespace": "team-*"},
        {"name": "dev", "namespace": "scratch"},
        {"name": "in-cluster", "namespace": "!team-admin"},
    ]);
    let dev = secret("cluster", "dev", &[("name", "dev"), ("server", "https://dev")]);
    with_settings(&[dev, project("red", json!({"destinations": destinations}))], |settings| {
        let project = settings.project("red").unwrap();
        let check = |name, namespace| project.check_destination(settings.destination("", name).unwrap(), namespace);
        assert!(check("dev", "team-admin").is_ok() && check("dev", "scratch").is_ok());
        assert_fails(check("dev", "other"), "the namespace \"other\" of https://dev");
        assert!(check("in-cluster", "other").is_ok() && check("in-cluster", "team-admin").is_err());
    });
}

#[test]
fn scoped_repositories_and_clusters_belong_to_their_project() {
    let spec = json!({"permitOnlyProjectScopedClusters": true, "destinations": [{"name": "in-*", "namespace": "*"}]});
    let objects = [
        project("red", spec),
        secret("repository", "a", &[("url", "https://git/a"), ("project", "red")]),
        secret(
            "cluster",
            "dev",
            &[("name", "dev"), ("server", "https://dev"), ("project", "red"), ("namespaces", "x")],
        ),
    ];
    with_settings(&objects, |settings| {
        let project = settings.project("red").unwrap();
        let check = |name, namespace| project.check_destination(settings.destination("", name).unwrap(), namespace);
        assert!(project.check_repository("https://git/a.git").is_ok());
        assert!(check("dev", "x").is_ok() && check("dev", "y").is_err());
        assert_fails(check("in-cluster", "x"), "permitOnlyProjectScopedClusters");
    });
}

#[test]
fn cluster_kinds_must_be_listed_and_namespaced_kinds_need_not_be() {
    let open = json!({
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "team-*"}],
        "clusterResourceBlacklist": [{"group": "*", "kind": "*", "name": "team-admin"}],
        "namespaceResourceBlacklist": [{"group": "rbac.*", "kind": "*"}],
    });
    with_settings(&[project("open", open), project("shut", json!({"namespaceResourceWhitelist": []}))], |settings| {
        let open = settings.project("open").unwrap();
        assert!(open.check_kind("", "Namespace", "team-a", false).is_ok());
        assert!(open.check_kind("apps", "Deployment", "a", true).is_ok());
        assert_fails(open.check_kind("", "Namespace", "other", false), "clusterResourceWhitelist");
        assert_fails(open.check_kind("", "Namespace", "team-admin", false), "clusterResourceBlacklist");
        assert_fails(open.check_kind("rbac.authorization.k8s.io", "Role", "a", true), "namespaceResourceBlacklist");
        assert_fails(settings.project("shut").unwrap().check_kind("", "Pod", "a", true), "namespaceResourceWhitelist");
    });
}

#[test]
fn other_namespaces_need_source_namespaces() {
    with_settings(&[project("red", json!({"sourceNamespaces": ["team-*", "/^ci-[0-9]+$/"]}))], |settings| {
        let project = settings.project("red").unwrap();
        let permitted =
            ["argocd", "team-a", "ci-7", "ci-x"].map(|name| project.check_application_namespace(name).is_ok());
        assert_eq!(permitted, [true, true, true, false]);
    });
}

#[test]
fn a_restriction_that_would_not_be_enforced_is_named() {
    let signed = project("red", json!({"signatureKeys": [{"keyID": "1"}]}));
    with_settings(&[signed, project("blue", json!({"signatureKeys": [], "roles": [{"name": "ci"}]}))], |settings| {
        assert_fails(settings.project("red").unwrap().check_supported(), "spec.signatureKeys is not supported");
        assert_eq!(settings.project("blue").unwrap().check_supported(), Ok(()));
    });
}

#[test]
fn a_misspelt_deny_rule_is_named_instead_of_denying_nothing() {
    let projects = [
        project("list", json!({"namespaceResourceBlackList": [{"kind": "Role"}]})),
        project("kind", json!({"clusterResourceBlacklist": [{"apiGroup": "apps", "kind": "*"}]})),
        project("place", json!({"destinations": [{"server": "*", "namespaces": ["!kube-system"]}]})),
        project("fine", json!({"description": "Ours"})),
    ];
    with_settings(&projects, |settings| {
        let check = |name| settings.project(name).unwrap().check_supported();
        assert_fails(check("list"), "spec.namespaceResourceBlackList is not supported");
        assert_fails(check("kind"), "spec.clusterResourceBlacklist[0].apiGroup is not supported");
        assert_fails(check("place"), "spec.destinations[0].namespaces is not supported");
        assert_eq!(check("fine"), Ok(()));
    });
}
