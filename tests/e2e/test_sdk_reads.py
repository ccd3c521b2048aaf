"""The host gives the answers that the SDKs' fakes are held to, in tests/conformance/reads.json."""

import json

from engine.manifests import pod_spec, secret
from testbed import ROOT, eventually, manifest, plugin, rule, unique
from testbed.git import HttpGitServer
from testbed.scripted import Scripted, child
from testbed.serving import Handler, Server

LOOPBACK = ["http://127.0.0.1:*", "https://127.0.0.1:*"]
EVERYWHERE = {"namespaces": ["*"]}


def table_for(group, own, other):
    text = (ROOT / "tests/conformance/reads.json").read_text()
    for name, value in {"example.com": group, "ns-own": own, "ns-other": other}.items():
        text = text.replace(name, value)
    return json.loads(text)


def store(cluster, subject):
    """The server writes managedFields itself, so the table's only name the manager."""
    [entry] = subject["metadata"].pop("managedFields", [{"manager": "test"}])
    cluster.api.apply(subject, manager=entry["manager"])


def answer_of(read):
    return {"error": read["error"]["kind"]} if "error" in read else read["ok"]


def test_the_host_gives_the_answers_in_the_table(testbed, cluster, api, group, tmp_path):
    own = cluster.namespace(unique("own"))
    other = cluster.namespace(unique("other"))
    table = table_for(group, own, other)
    testbed.remote.namespace(own)
    api.create(secret("remote", own, kubeconfig=testbed.remote.operator.kubeconfig.read_text()))
    children = [child(each["object"], cluster=each.get("cluster")) for each in table["children"]]
    for each in table["readable"]:
        if each not in [made["manifest"] for made in children]:
            store(cluster, each)
    for name, log in table["podLogs"].items():
        logged = {"annotations": {"testbed.wasmop.dev/log": log}}
        pod = api.create(manifest("v1", "Pod", name, own, metadata=logged, spec=pod_spec()))
        api.wait(pod, lambda live: live["status"]["phase"] == "Running")

    class Headers(Handler):
        def do_GET(self):
            self.answer(200, b"", table["responseHeaders"]["Content-Type"])

    readable = ["services", "endpoints", "configmaps", "secrets", "pods/log"]
    settings = {
        "permissions": {
            "manage": [rule("", "services", "configmaps", **EVERYWHERE)],
            "read": [
                rule("", *readable, **EVERYWHERE),
                rule("", "namespaces", clusterScoped=True),
                rule(group, "things"),
            ],
            "sources": LOOPBACK,
            "http": LOOPBACK,
            "clusters": LOOPBACK,
        },
        "tools": {"kustomize": {"source": str(plugin("kustomize"))}},
        "limits": {"watches": 500, "time": "2m"},
    }
    things = Scripted(testbed, group, **settings)
    wide = Scripted(testbed, group, "Wide", config={"scope": "Cluster"}, **settings)
    things.serve(wide)
    server = Server(Headers)

    def wrong_answers(parent, rows):
        answers = map(answer_of, api.refresh(parent)["status"]["reads"])
        return [(row, got) for row, got in zip(rows, answers, strict=True) if got != row["answer"]]

    try:
        with HttpGitServer(tmp_path) as git:
            repository = git.repository("files")
            source = {"url": repository.url, "revision": repository.commit(table["files"])}

            def read_of(row):
                query = {"apiVersion": "v1", "kind": "Service", **source, **row}
                query["url"] = query["url"].replace("http://server", server.url)
                return {row["ask"]: {**query, "method": "GET", "source": source}}

            rows = [row for row in table["reads"] if not row.get("clusterScopedParent")]
            parent = things.converge(own, table["parent"]["metadata"]["name"], objects=children)
            things.play(parent, objects=children, reads=[read_of(row) for row in rows])
            eventually(lambda: api.refresh(parent)["status"]["reads"], what="the answers")
            assert wrong_answers(parent, rows) == []

            rows = [row for row in table["reads"] if row.get("clusterScopedParent")]
            parent = wide.converge(None, reads=[read_of(row) for row in rows])
            assert wrong_answers(parent, rows) == []
    finally:
        server.close()
