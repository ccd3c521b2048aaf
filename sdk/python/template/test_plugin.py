from wasmop.testing import Call

from plugin import Status, plugin


def test_each_replica_gets_a_config_map() -> None:
    parent = {"metadata": {"name": "a"}, "spec": {"replicas": 2, "message": "Hi"}}
    response = Call(plugin, parent).reconcile()
    manifests = [each.manifest for each in response.objects]
    assert [each["metadata"]["name"] for each in manifests] == ["a-0", "a-1"]
    assert all(each["data"] == {"message": "Hi"} for each in manifests)
    assert response.status == Status(config_maps=2)
