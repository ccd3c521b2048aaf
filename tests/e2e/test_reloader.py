"""The bundled Reloader. Which changes roll a Deployment is in its golden cases."""

from engine.manifests import deployment, encoded, secret
from testbed import dig, eventually

AUTO, SEEN = "reloader.wasmop.dev/auto", "reloader.wasmop.dev/seen"


def test_only_a_change_of_data_rolls_a_deployment(testbed, cluster, api, registry, namespace):
    def using(name):
        api.create(secret(name, namespace, password="guessable"))
        subject = deployment(name, namespace)
        subject["metadata"]["annotations"] = {AUTO: "true"}
        subject["spec"]["template"]["spec"]["volumes"] = [
            {"name": "a", "secret": {"secretName": name}}
        ]
        return api.apply(subject)

    def template(subject):
        return api.refresh(subject)["spec"]["template"]

    def digest(subject):
        return api.wait(subject, lambda live: live["metadata"]["annotations"][SEEN])["metadata"][
            "annotations"
        ][SEEN].split(":")[1]

    def change(subject, password):
        before = template(subject)
        api.patch(
            secret(subject["metadata"]["name"], namespace),
            {"data": {"password": encoded(password)}},
        )
        return before

    def rolled(subject, before):
        return eventually(lambda: (now := template(subject)) != before and now, "the roll")

    web, other = using("web"), using("other")
    mapping = registry.publish_example("reloader")
    mapping["spec"]["for"]["namespaces"] = [namespace]
    host = testbed.host(mapping)
    # Equal data gives unequal digests, so the data alone does not lead to one.
    assert digest(web) != digest(other)
    assert template(web) == web["spec"]["template"]
    assert "finalizers" not in api.refresh(web)["metadata"]
    rolled(web, change(web, "second"))

    first = digest(other)
    api.delete(secret("other", namespace))
    api.create(secret("other", namespace, password="guessable"))
    eventually(lambda: digest(other) != first, "the new Secret being seen")
    assert template(other) == other["spec"]["template"]

    host.stop()
    before, since = change(web, "third"), cluster.audit.mark()
    host.start()
    last = rolled(web, before)
    host.wait_log("reconciled", parent=f"{namespace}/other")
    assert cluster.audit.writes(since, namespace=namespace, name="other") == []

    def managers():
        return str(dig(api.refresh(web), "metadata", "managedFields"))

    api.patch(web, {"metadata": {"annotations": {AUTO: None}}})
    eventually(lambda: f"wasmop/reloader/{namespace}" not in managers(), "letting go")
    assert template(web) == last
