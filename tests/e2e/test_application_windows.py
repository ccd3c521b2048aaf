"""Sync windows on the real clock. The plugin's own tests have the rules."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from applications import ARGO, AUTOMATED, config_map
from testbed import manifest


def test_a_held_application_wakes_when_its_window_ends(argo, api, namespace, name):
    app = argo.app(namespace, config_map("a"), project=name, syncPolicy=AUTOMATED)
    start = datetime.now(ZoneInfo("Asia/Kathmandu")).replace(second=0, microsecond=0)
    window = {
        "kind": "deny",
        "schedule": f"{start.minute} {start.hour} * * *",
        "duration": "1h",
        "timeZone": "Asia/Kathmandu",
        "namespaces": [namespace],
    }
    anywhere = [{"server": "*", "namespace": "*"}]
    spec = {"sourceRepos": ["*"], "destinations": anywhere, "syncWindows": [window]}
    project = api.apply(manifest(ARGO, "AppProject", name, argo.control_plane, spec=spec))

    def ending_after(seconds):
        return f"until {(start + timedelta(seconds=seconds)).astimezone(UTC):%FT%TZ}"

    status = app.create().wait_condition("SyncWindowWarning", ending_after(3600), "syncWindows[0]")
    assert status["sync"]["status"] == "OutOfSync" and app.live(config_map("a")) is None
    refused = app.act("sync", check=False)
    assert refused.returncode == 1 and ending_after(3600) in refused.stderr

    soon = (datetime.now(UTC) - start).seconds + 3
    api.patch(project, {"spec": {"syncWindows": [window | {"duration": f"{soon}s"}]}})
    status = app.wait()
    began = datetime.fromisoformat(status["operationState"]["startedAt"])
    assert began >= start + timedelta(seconds=soon) and not status.get("conditions")
