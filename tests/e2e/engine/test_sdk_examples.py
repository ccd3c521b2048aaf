"""The database and namespace-defaults examples of the Rust SDK."""

from engine.manifests import encoded, secret
from engine.observing import finalizers, names, uid, wait_data, wait_value
from testbed import manifest, plugin, reconciler, rule, unique
from testbed.scripted import CONFIG_MAPS, config_map, script


def test_a_database_keeps_its_password_and_migrates_once(
    testbed, cluster, api, name, group, namespace
):
    manage = [
        rule("", "secrets", "services"),
        rule("apps", "statefulsets"),
        rule("batch", "jobs", "cronjobs"),
    ]
    kind = f"{group}/v1", "Database"
    host = testbed.host(reconciler(name, *kind, plugin("database"), permissions={"manage": manage}))
    spec = {
        "image": "postgres:unready",
        "migration": "create table t ()",
        "backupSchedule": "0 3 * * *",
        "backupCommand": ["pg_dumpall"],
    }
    since = cluster.audit.mark()
    database = api.create(manifest(*kind, "db", namespace, spec=spec))
    api.wait_condition(database, "False", "Progressing")
    password = api.get("v1", "Secret", "db", namespace)
    pod = api.wait(manifest("v1", "Pod", "db-0", namespace))
    assert names(api, namespace, "Job", "batch/v1") == set()

    api.patch(database, {"spec": {"image": "postgres:17"}})
    server = manifest("apps/v1", "StatefulSet", "db", namespace)
    wait_value(api, server, "status", "observedGeneration", equals=2)
    # A StatefulSet never replaces an unready Pod by itself.
    api.delete(pod)
    api.wait_condition(database)
    assert api.refresh(database)["status"]["host"] == f"db.{namespace}.svc"
    migration = api.get("batch/v1", "Job", "db-migration", namespace)
    assert migration["status"]["succeeded"] == 1

    host.kill()
    api.patch(database, {"spec": {"migration": "drop table t", "backupSchedule": "0 4 * * *"}})
    host.start()
    backup = manifest("batch/v1", "CronJob", "db-backup", namespace)
    wait_value(api, backup, "spec", "schedule", equals="0 4 * * *")
    api.wait_condition(database)
    assert api.refresh(password)["data"] == password["data"]
    assert len(password["data"]["password"]) > 32
    assert uid(api, migration) == migration["metadata"]["uid"]

    api.delete(migration)
    api.patch(database, {"spec": {"backupSchedule": "0 5 * * *"}})
    wait_value(api, backup, "spec", "schedule", equals="0 5 * * *")
    api.wait_condition(database)
    for resource in ("secrets", "jobs"):
        assert len(cluster.audit.writes(since, resource=resource)) == 1

    api.delete(database)
    for each in (database, server, backup):
        api.wait_gone(each)
    # The volume is still there, so a Database of the same name must get the same password.
    api.wait_condition(
        api.create(manifest(*kind, "db", namespace, spec={**spec, "image": "postgres:17"}))
    )
    assert api.refresh(password)["data"] == password["data"]


def test_two_plugins_share_the_labelled_namespaces(testbed, cluster, api, name, namespace):
    labels = {unique("defaults"): "yes"}
    original = secret("pull", namespace, token="one")
    defaults = reconciler(
        name,
        "v1",
        "Namespace",
        plugin("namespace-defaults"),
        config={"quota": {"pods": "7"}, "secretNamespace": namespace, "secretName": "pull"},
        permissions={
            "manage": [rule("", "resourcequotas", "secrets")],
            "read": [rule("", "secrets", namespaces=[namespace], resourceNames=["pull"])],
        },
    )
    greeting = script([config_map("greeting", to="$NAME")])
    greeter = reconciler(
        f"{name}-greeter",
        "v1",
        "Namespace",
        plugin("scripted"),
        config={"crd": False, "statusWriter": "nobody", "script": greeting},
        permissions={"manage": [CONFIG_MAPS]},
    )
    for each in (defaults, greeter):
        each["spec"]["for"]["selector"] = {"matchLabels": labels}
    early, unlabelled, since = (
        cluster.namespace(labels=labels),
        cluster.namespace(),
        cluster.audit.mark(),
    )
    host = testbed.host(defaults, greeter)
    places = [early, cluster.namespace(labels=labels)]

    for place in places:
        quota = manifest("v1", "ResourceQuota", "default", place)
        wait_value(api, quota, "spec", "hard", equals={"pods": "7"})
        wait_data(api, config_map("greeting", place), to=place)
    for token in ("one", "two"):
        api.apply(secret("pull", namespace, token=token))
        for place in places:
            wait_data(api, secret("pull", place), token=encoded(token))

    logged = host.mark()
    api.delete(original)
    for place in places:
        host.wait_log("reconciled", logged, reconciler=name, parent=place)
        assert names(api, place, "Secret") == {"pull"}
        assert names(api, place) == {"greeting"}
        assert not finalizers(api.get("v1", "Namespace", place))
    assert names(api, unlabelled, "ResourceQuota") | names(api, unlabelled) == set()
    assert cluster.audit.writes(since, resource="namespaces") == []
    assert cluster.audit.writes(since, resource="customresourcedefinitions") == []
