"""Children and reads on a second API server."""

import json

import pytest

from engine.manifests import ABSENT, BLOCKER, encoded, get, secret
from engine.observing import deleting, intact, names, wait_data, wait_value
from testbed import eventually, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map

BY_KUBECONFIG = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}


@pytest.fixture(scope="module")
def things(testbed):
    permissions = {
        "manage": [CONFIG_MAPS],
        "read": [rule("", "configmaps", "secrets")],
        "clusters": ["https://127.0.0.1:*"],
    }
    with Scripted(testbed, permissions=permissions) as things:
        yield things.serve()


@pytest.fixture
def remote(testbed, api, namespace):
    """The second cluster, with a namespace of the same name and a kubeconfig for it."""
    testbed.remote.namespace(namespace)
    api.create(
        secret("remote", namespace, kubeconfig=testbed.remote.operator.kubeconfig.read_text())
    )
    return testbed.remote


def there(subject, **options):
    return child(subject, cluster=BY_KUBECONFIG, **options)


def test_a_remote_child_is_made_repaired_pruned_and_cleaned_up(things, api, remote, namespace):
    here, far = (config_map("settings", namespace, place=place) for place in ("here", "far"))
    parent = things.converge(namespace, objects=[here, there(far), there(config_map("dropped"))])
    assert api.refresh(here)["data"] == {"place": "here"}
    assert not remote.api.refresh(far)["metadata"].get("ownerReferences")
    remote.api.patch(far, {"data": {"place": "edited"}})
    wait_data(remote.api, far, place="far")

    things.play(parent, objects=[there(far)])
    api.wait_gone(here)
    eventually(lambda: names(remote.api, namespace) == {"settings"}, "the prune")
    api.delete(parent)
    api.wait_gone(parent)
    assert names(remote.api, namespace) == set()


def test_a_remote_read_is_watched(things, api, remote, namespace):
    api.create(config_map("settings", namespace, place="here"))
    far = config_map("settings", namespace, place="far")
    parent = things.converge(namespace, reads=[get(far, options={"cluster": BY_KUBECONFIG})])
    assert parent["status"]["reads"] == [ABSENT]
    remote.api.create(far)
    wait_value(api, parent, "status", "reads", equals=[{"ok": {"place": "far"}}])


@pytest.mark.parametrize("form", ["token", "certificate", "json", "insecure"])
def test_credentials_are_taken_from_keys_of_a_secret(things, api, remote, namespace, form):
    ca, token = remote.operator.ca.read_text(), remote.operator.token
    pair = remote.authority.issue("somebody", "system:masters")
    values = {
        "server": remote.server,
        "ca": ca,
        "token": token,
        "crt": pair.certificate.read_text(),
        "key": pair.key.read_text(),
        "config": json.dumps({"bearer": token, "tls": {"ca": encoded(ca)}}),
    }
    api.create(secret("parts", namespace, **values, insecure=str(form == "insecure")))
    references = {
        "token": {"token": {"key": "token"}, "ca": {"key": "ca"}, "serverName": "localhost"},
        "certificate": {
            "clientCertificate": {"key": "crt"},
            "clientKey": {"key": "key"},
            "ca": {"key": "ca"},
        },
        "json": {
            "token": {"key": "config", "pointer": "/bearer"},
            "username": {"key": "config", "pointer": "/absent"},
            "ca": {"key": "config", "pointer": "/tls/ca", "base64": True},
        },
        "insecure": {"token": {"key": "token"}, "insecure": True},
    }[form]
    place = {"server": remote.server, "secret": {"name": "parts"}, **references}
    things.converge(namespace, objects=[child(config_map("far"), cluster=place)])
    assert names(remote.api, namespace) == {"far"}


def test_a_server_whose_certificate_is_not_trusted_is_not_used(things, api, remote, namespace):
    api.create(secret("parts", namespace, server=remote.server, token=remote.operator.token))
    place = {"server": remote.server, "secret": {"name": "parts"}, "token": {"key": "token"}}
    parent = things.create(namespace, objects=[child(config_map("far"), cluster=place)])
    assert "certificate" in api.wait_condition(parent, "False", "ClusterUnavailable")["message"]
    assert names(remote.api, namespace) == set()


def test_a_corrected_credential_is_used_with_no_restart(things, api, remote, namespace):
    good = remote.operator.kubeconfig.read_text()
    api.apply(secret("remote", namespace, kubeconfig=good.replace(remote.operator.token, "wrong")))
    parent = things.create(namespace, objects=[there(config_map("far"))])
    api.wait_condition(parent, "False")
    api.apply(secret("remote", namespace, kubeconfig=good))
    api.wait_condition(parent)
    assert names(remote.api, namespace) == {"far"}


def test_clean_up_after_a_crash_reconnects_from_the_record_and_keeps_the_order(
    things, api, remote, namespace
):
    early, late = config_map("early", namespace), config_map("late", namespace)
    parent = things.converge(namespace, objects=[early, there(late, wave=1)])
    assert remote.operator.token not in json.dumps(parent)
    remote.api.patch(late, {"metadata": {"finalizers": [BLOCKER]}})
    things.host.kill()
    api.delete(parent)
    things.host.start()

    remote.api.wait(late, deleting)
    api.wait_condition(parent, "False", "Deleting")
    assert intact(api, early)
    remote.api.patch(late, {"metadata": {"finalizers": None}})
    api.wait_gone(parent)
    api.wait_gone(early)


def test_a_deleted_parent_waits_for_its_missing_credential(things, api, remote, namespace):
    parent = things.converge(namespace, objects=[there(config_map("far"))])
    credential = secret("remote", namespace, kubeconfig=remote.operator.kubeconfig.read_text())
    things.host.kill()
    api.delete(credential)
    api.delete(parent)
    things.host.start()
    assert "remote" in api.wait_condition(parent, "False")["message"]

    api.create(credential)
    api.wait_gone(parent)
    assert names(remote.api, namespace) == set()


def test_parents_wait_out_a_cluster_that_is_down_and_lose_nothing(things, api, remote, namespace):
    far = config_map("far", namespace, n="1")
    edited = things.converge(namespace, "edited", objects=[there(far), config_map("dropped")])
    deleted = things.converge(namespace, "deleted", objects=[there(config_map("doomed"))])
    remote.stop_api_server()
    try:
        things.play(edited, objects=[there(config_map("far", n="2"))])
        api.delete(deleted)
        assert remote.server in api.wait_condition(edited, "False", "ClusterUnavailable")["message"]
        api.wait_condition(deleted, "False")
        things.converge(namespace, "local", objects=[config_map("local")])
        assert names(api, namespace) == {"dropped", "local"}
    finally:
        remote.restart_api_server()

    wait_data(remote.api, far, n="2")
    api.wait_gone(deleted)
    assert names(remote.api, namespace) == {"far"}


def test_a_silent_cluster_holds_up_only_its_own_parents(testbed, api, remote, namespace, group):
    proxy = testbed.proxy(remote)
    proxy.black_hole()
    api.apply(secret("remote", namespace, kubeconfig=proxy.access.kubeconfig.read_text()))
    permissions = {
        "manage": [CONFIG_MAPS],
        "read": [rule("", "secrets")],
        "clusters": [proxy.access.server],
    }
    things = Scripted(testbed, group, permissions=permissions).serve()
    # More than the host has workers.
    for n in range(150):
        things.create(namespace, f"stuck-{n}", objects=[there(config_map("$NAME"))])
    things.host.wait_log("scripted call")
    things.converge(namespace, "local", objects=[config_map("local")])
    assert names(remote.api, namespace) == set()
