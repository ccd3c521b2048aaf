use serde_json::json;

use super::with_settings;

#[test]
fn a_missing_config_map_sets_nothing() {
    with_settings(&[], |settings| assert_eq!(settings.argocd_cm().unwrap().entries().count(), 0));
}

#[test]
fn customizations_are_named_by_group_and_kind() {
    let data = json!({
        "url": "",
        "resource.customizations.health.Service": "a",
        "resource.customizations.health.all": "b",
        "resource.customizations.health.cert-manager.io_Issuer": "c",
        "resource.customizations.actions.apps_Deployment": "d",
    });
    let metadata = json!({"name": "argocd-cm", "namespace": "argocd"});
    with_settings(
        &[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})],
        |settings| {
            let found = settings.argocd_cm().unwrap();
            assert_eq!(found.get("url"), None);
            let expected = [("Service".into(), "a"), ("*/*".into(), "b"), ("cert-manager.io/Issuer".into(), "c")];
            assert_eq!(found.customizations("health"), expected);
        },
    );
}
