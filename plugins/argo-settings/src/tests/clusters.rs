use serde_json::{Value, json};

use super::{assert_fails, secret, with_settings};
use crate::IN_CLUSTER;

fn cluster(name: &str, server: &str, config: &str) -> Value {
    secret("cluster", name, &[("name", name), ("server", server), ("config", config)])
}

#[test]
fn a_destination_is_found_by_server_or_by_name_but_not_both() {
    let twin = secret("cluster", "other", &[("name", "twin"), ("server", "https://c")]);
    with_settings(&[cluster("dev", "https://a/\n", "{}"), cluster("twin", "https://b", ""), twin], |settings| {
        assert_eq!(settings.destination("https://a/", "").unwrap().name, "dev");
        assert_eq!(settings.destination("", "dev").unwrap().server, "https://a");
        assert_eq!(settings.destination("", "in-cluster").unwrap().connection(), Ok(None));
        assert_fails(settings.destination("https://a", "dev"), "not both");
        assert_fails(settings.destination("", ""), "give a server or a name");
        assert_fails(settings.destination("", "twin"), "several clusters");
        assert_fails(settings.destination("https://z", ""), "secret-type=cluster to the namespace argocd");
    });
}

#[test]
fn a_connection_holds_references_and_no_credential() {
    let config = r#"{"bearerToken": "hush", "tlsClientConfig": {"insecure": true, "serverName": "api"}}"#;
    with_settings(&[cluster("dev", "https://a", config)], |settings| {
        let connection = json!(settings.destination("", "dev").unwrap().connection().unwrap());
        assert_eq!(connection["secret"], json!({"namespace": "argocd", "name": "dev"}));
        assert_eq!(connection["token"], json!({"key": "config", "pointer": "/bearerToken"}));
        assert_eq!(connection["exec"], json!({"key": "config", "pointer": "/execProviderConfig"}));
        assert_eq!(connection["ca"], json!({"key": "config", "pointer": "/tlsClientConfig/caData", "base64": true}));
        assert_eq!((&connection["insecure"], &connection["serverName"]), (&json!(true), &json!("api")));
        assert!(!connection.to_string().contains("hush"));
    });
}

#[test]
fn a_bad_secret_troubles_only_its_own_cluster_and_is_not_quoted() {
    let secrets = [
        cluster("aws", "https://a", r#"{"awsAuthConfig": {"clusterName": "x"}}"#),
        cluster("proxied", "https://b", r#"{"proxyUrl": "http://proxy"}"#),
        cluster("broken", "https://c", r#""hush""#),
        cluster("serverless", "", "{}"),
        cluster("here", IN_CLUSTER, r#"{"bearerToken": "hush"}"#),
        cluster("certified", IN_CLUSTER, r#"{"tlsClientConfig": {"certData": "hush"}}"#),
        cluster("good", "https://d", "{}"),
    ];
    with_settings(&secrets, |settings| {
        let connect = |name| settings.destination("", name).unwrap().connection();
        assert_fails(connect("aws"), "use execProviderConfig with command aws");
        assert_eq!(serde_json::json!(connect("proxied").unwrap())["proxy"]["pointer"], "/proxyUrl");
        assert_fails(connect("broken"), "Secret argocd/broken: config is not a JSON object");
        assert_fails(connect("serverless"), "server is missing");
        assert_fails(connect("here"), "serviceAccount");
        assert_fails(connect("certified"), "config.tlsClientConfig.certData is not supported");
        assert!(!format!("{:?}", settings.clusters()).contains("hush"));
        assert!(connect("good").unwrap().is_some());
    });
}

#[test]
fn a_secret_for_this_cluster_replaces_the_built_in_one() {
    let mut here = cluster("here", IN_CLUSTER, "{}");
    here["metadata"]["annotations"] = json!({"a": "b", "kubectl.kubernetes.io/last-applied-configuration": "hush"});
    with_settings(&[here], |settings| {
        let [cluster] = settings.clusters().unwrap() else { panic!("expected one cluster") };
        assert_eq!((cluster.name.as_str(), cluster.connection()), ("here", Ok(None)));
        assert_eq!(json!(cluster.annotations), json!({"a": "b"}));
    });
}

#[test]
fn listed_namespaces_confine_a_cluster() {
    let confined = secret("cluster", "a", &[("name", "a"), ("namespaces", "x, y")]);
    let wider = secret("cluster", "b", &[("name", "b"), ("namespaces", "x"), ("clusterResources", "true")]);
    with_settings(&[confined, wider], |settings| {
        let check = |name, namespace| settings.destination("", name).unwrap().check_namespace(namespace);
        assert_eq!([check("a", Some("y")), check("b", None), check("in-cluster", None)], [Ok(()), Ok(()), Ok(())]);
        assert_fails(check("a", Some("z")), "add \"z\"");
        assert_fails(check("a", None), "clusterResources");
    });
}
