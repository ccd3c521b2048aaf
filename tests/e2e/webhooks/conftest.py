import pytest

from webhooks.admitting import configurations


@pytest.fixture(autouse=True)
def _no_configuration_is_left(request):
    """Those of a Reconciler in a file outlive their host, and would be called in later tests."""
    if not {"api", "name"} <= set(request.fixturenames):
        yield
        return
    api, name = request.getfixturevalue("api"), request.getfixturevalue("name")
    yield
    for left in configurations(api, name):
        api.delete(left)
