use wasmop_sdk::testing::Call;

use super::*;

fn call(spec: Value) -> Call {
    Call::new(plugin(), json!({"metadata": {"name": "web", "namespace": "jh"}, "spec": spec}))
}

#[test]
fn the_service_selects_only_this_hellos_pods() {
    let response = call(json!({"size": 3})).reconcile().unwrap();
    let [service, deployment] = [0, 1].map(|index| &response.objects[index].manifest["spec"]);
    assert_eq!(deployment["replicas"], 3);
    assert_eq!(service["selector"]["app.kubernetes.io/instance"], "web");
    assert_eq!(service["selector"], deployment["template"]["metadata"]["labels"]);
    assert_eq!(service["ports"], json!([{"protocol": "TCP", "port": 8375, "targetPort": 8395}]));
}

#[test]
fn the_specs_image_beats_the_configs() {
    let image = |spec| {
        let response = call(spec).config(json!({"image": "from-config"})).reconcile().unwrap();
        response.objects[1].manifest["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    assert_eq!(image(json!({"size": 1})), "from-config");
    assert_eq!(image(json!({"size": 1, "image": "from-spec"})), "from-spec");
}

#[test]
fn an_adopted_deployment_keeps_its_selector() {
    let original = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "jh"},
        "spec": {"selector": {"matchLabels": {"app": "echoservice"}}, "template": {}},
    });
    let response = call(json!({"size": 1})).config(json!({"adopt": true})).readable(original).reconcile().unwrap();
    assert_eq!(response.objects[0].manifest["spec"]["selector"], json!({"app": "echoservice"}));
    assert!(response.objects.iter().all(|object| object.options.adopt));
}

#[test]
fn a_size_that_is_no_count_fails_for_good_and_names_the_field() {
    for size in [json!(-1), json!("3")] {
        let failure = call(json!({"size": size})).reconcile().unwrap_err();
        assert!(failure.permanent && failure.message.starts_with("spec.size: "), "{failure}");
    }
}
