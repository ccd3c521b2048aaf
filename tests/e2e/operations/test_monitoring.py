"""Probes, metrics, and the alert rules on them."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from applications import serve
from promises import assert_kept
from testbed import eventually, load
from testbed.fleet import fetch
from testbed.paths import ROOT
from testbed.scripted import child, config_map

ALERTS = ROOT / "docs" / "alerts.yaml"


def metrics_in(text: str) -> Iterator[str]:
    yield from re.findall(r"^# TYPE (.*)", text, re.MULTILINE)
    for series, labels in re.findall(r"^(\w+){(.*)}", text, re.MULTILINE):
        yield " ".join([series, "by", *sorted(re.findall(r'(\w+)="', labels))])


def prometheus(testbed, tmp_path, metrics):
    """Scrapes that port under the alert rules, and returns a function that queries."""
    target = {"job_name": "wasmop", "static_configs": [{"targets": [f"127.0.0.1:{metrics}"]}]}
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings = {"global": intervals, "scrape_configs": [target], "rule_files": [str(ALERTS)]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    port = testbed.workspace.port()
    testbed.spawn("prometheus", f"--web.listen-address=127.0.0.1:{port}", cwd=tmp_path)

    def query(expression):
        code, body = fetch(port, f"/api/v1/query?query={quote(expression)}")
        return code == 200 and json.loads(body)["data"]["result"]

    return query


def test_prometheus_scrapes_every_figure_and_each_alert_has_its_series(
    testbed, api, fleet, tmp_path
):
    health, metrics = testbed.workspace.port(), testbed.workspace.port()
    addresses = ["--health-addr", f"127.0.0.1:{health}", "--metrics-addr", f"127.0.0.1:{metrics}"]
    fleet.replica("--leader-elect", *addresses)
    fleet.things.spec["permissions"]["manage"] = [
        {"apiGroups": [""], "resources": ["configmaps", "persistentvolumeclaims"]}
    ]
    fleet.apply(config={**fleet.things.spec["config"], "finalizes": True})
    fleet.wait("Serving")
    fleet.populate(2, "well")
    things, namespace = fleet.things, fleet.namespace
    failing = things.create(
        namespace, "broken", fail={"message": "no", "reason": "MadeUpByAPlugin"}
    )
    unbound = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "annotations": {"testbed.wasmop.dev/outcome": "unready"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    things.create(namespace, "stalled", objects=[unbound, child(config_map("late"), wave=1)])
    api.delete(things.converge(namespace, "stuck", finalize={"done": False}))

    query = prometheus(testbed, tmp_path, metrics)
    ours = f'reconciler="{fleet.name}"'
    for expression in [
        f'wasmop_parents{{{ours},state="ready"}} == 2',
        f'wasmop_parents{{{ours},state="failed"}} == 1',
        f'wasmop_reconcile_errors_total{{{ours},reason="PluginFailed"}} > 0',
        f'wasmop_api_requests_total{{{ours},method="PATCH",outcome="ok"}} > 0',
        f'wasmop_pulls_total{{{ours},outcome="ok"}} > 0',
        f"wasmop_reconcile_duration_seconds_count{{{ours}}} == wasmop_reconciles_total",
        f"wasmop_plugin_cpu_seconds_sum{{{ours}}} > 0",
        f"wasmop_plugin_memory_bytes_sum{{{ours}}} > 65536",
        f"wasmop_queue_depth{{{ours}}} == 0",
        f"wasmop_longest_deletion_seconds{{{ours}}} > 0",
        f"wasmop_longest_wave_wait_seconds{{{ours}}} > 0",
        f"wasmop_reconciler_ready{{{ours}}} == 1",
        "wasmop_leader == 1",
        f'ALERTS{{{ours},alertname="WasmopParentsFailing"}}',
        f'wasmop_parents_by_status{{{ours},health="Healthy",state="ready"}} == 2',
        f"wasmop_parent_info_omitted{{{ours}}} == 5",
        f'ALERTS{{{ours},alertname="WasmopParentUnhealthy",parent=""}}',
    ]:
        eventually(lambda expression=expression: query(expression), expression)

    text = fetch(metrics, "/metrics")[1]
    assert not query('ALERTS{alertname=~"WasmopNoLeader|WasmopDeletionStuck|WasmopWaveStalled"}')
    assert not re.search(f"{namespace}|well0|MadeUp", text)

    fleet.apply(metrics={"parents": 1})
    broken = f'{ours},parent_namespace="{namespace}",parent="broken"'
    for expression in [
        f'wasmop_parent_info{{{broken},health="Degraded",state="failed"}}',
        f"wasmop_parent_info_omitted{{{ours}}} == 4",
        f'ALERTS{{{broken},alertname="WasmopParentUnhealthy"}}',
    ]:
        eventually(lambda expression=expression: query(expression), expression)
    api.delete(failing)
    eventually(lambda: '"broken"' not in fetch(metrics, "/metrics")[1], "its series going")
    text = fetch(metrics, "/metrics")[1]
    assert text.count("\nwasmop_parent_info{") == 1
    assert_kept("metrics", metrics_in(text))
    [rules] = load(ALERTS)
    named = set(re.findall(r"wasmop_\w+", json.dumps(rules)))
    assert named and all(f"\n{series}{{" in text for series in named)
    assert [fetch(health, path)[0] for path in ("/healthz", "/readyz", "/metrics")] == [
        200,
        200,
        404,
    ]

    api.delete(fleet.reconciler)
    eventually(lambda: ours not in fetch(metrics, "/metrics")[1], "its series going")


def test_a_parents_series_and_alerts_follow_what_its_plugins_view_points_at(
    testbed, namespace, tmp_path
):
    port = testbed.workspace.port()
    with serve(testbed, flags=["--metrics-addr", f"127.0.0.1:{port}"], named_parents=2) as argo:
        query = prometheus(testbed, tmp_path, port)
        app = argo.app(namespace, config_map("a")).create()
        lost = argo.app(namespace, source={"path": "absent"}).create()

        def wait_for_alert(name, parent):
            expression = f'ALERTS{{alertname="{name}",parent="{parent}"}}'
            eventually(lambda: query(expression), expression)

        def series():
            pattern = f'health="(\\w+)",parent="{app.name}",.*,sync="(\\w+)"'
            return re.findall(pattern, fetch(port, "/metrics")[1])

        eventually(lambda: series() == [("Missing", "OutOfSync")], "its series")
        wait_for_alert("WasmopParentOutOfSync", app.name)
        wait_for_alert("WasmopParentSyncUnknown", lost.name)
        assert not query('ALERTS{alertname="WasmopUnhealthyParentsUnnamed"}')
        third = argo.app(namespace, source={"path": "absent"}).create()
        wait_for_alert("WasmopUnhealthyParentsUnnamed", "")

        third.api.delete(third.subject)
        app.act("sync")
        eventually(lambda: series() == [("Healthy", "Synced")], "its new series alone")


def test_a_host_that_cannot_reach_its_cluster_is_alive_but_not_ready(testbed, fleet):
    proxy, port = testbed.proxy(), testbed.workspace.port()
    proxy.black_hole()
    fleet.replica("--health-addr", f"127.0.0.1:{port}", access=proxy.access)
    eventually(lambda: fetch(port, "/healthz")[0] == 200, "the probe")
    assert fetch(port, "/readyz")[0] == 503


def test_a_port_in_use_is_an_error_that_names_the_flag(testbed, cluster, registry):
    flags = ["--metrics-addr", registry.address]
    refused = testbed.wasmop("run", *flags, access=cluster.operator, check=False)
    assert refused.returncode == 1 and f"--metrics-addr {registry.address}" in refused.stderr
