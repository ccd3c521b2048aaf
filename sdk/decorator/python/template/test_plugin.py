from wasmop.testing import Call

from plugin import plugin


def test_the_annotation_goes_into_a_config_map() -> None:
    parent = {"metadata": {"name": "a", "annotations": {"example.com/message": "Hi"}}}
    response = Call(plugin, parent).reconcile()
    assert [each.manifest["data"] for each in response.objects] == [{"message": "Hi"}]
