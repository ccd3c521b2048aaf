"""What a chart generates or looks up outlives commits, upgrades and the move from Argo CD."""

import base64
import json
import time

import pytest
import yaml

from applications import ARGO, AUTOMATED, TRACKING, config_map, deployment
from testbed import eventually, manifest, unique
from testbed.tools import write_tree

CHART = "apiVersion: v2\nname: shop\nversion: {}\n"
PLAIN = """
{{- $password := .Values.password | default (randAlphaNum 16) }}
apiVersion: v1
kind: Secret
metadata: {name: plain}
stringData:
  password: {{ $password }}
  url: postgres://app:{{ $password }}@{{ .Values.host }}/shop
"""
LOOKING = """
{{- $found := lookup "v1" "Secret" .Release.Namespace "looking" }}
apiVersion: v1
kind: Secret
metadata:
  name: looking
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: before-hook-creation}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $found }}
"""
ONCE = """
{{- if and .Values.once (not (lookup "v1" "Secret" .Release.Namespace "once")) }}
apiVersion: v1
kind: Secret
metadata: {name: once}
stringData: {password: {{ randAlphaNum 16 }} }
{{- end }}
"""
TLS = """
{{- $ca := genCAWithKey "ca" 9 (genPrivateKey "ecdsa") }}
{{- $leaf := genSignedCertWithKey "web" nil (list "web") 9 $ca (genPrivateKey "ecdsa") }}
apiVersion: v1
kind: ConfigMap
metadata: {name: bundle}
data: {ca: {{ quote $ca.Cert }} }
---
apiVersion: v1
kind: Secret
metadata:
  name: tls
  annotations: {argocd.argoproj.io/sync-wave: "1"}
stringData: {crt: {{ quote $leaf.Cert }}, key: {{ quote $leaf.Key }} }
"""
WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum/plain: {{ include (print .Template.BasePath "/plain.yaml") . | sha256sum }}
    spec: {containers: [{name: web, image: "web:1"}]}
"""
TEMPLATES = {"plain": PLAIN, "looking": LOOKING, "once": ONCE, "tls": TLS, "web": WEB}
FILES = {
    "app/Chart.yaml": CHART.format("1.0.0"),
    "app/values.yaml": "host: db\nonce: true",
    **{f"app/templates/{name}.yaml": text for name, text in TEMPLATES.items()},
}


def secrets(api, namespace):
    def plain(secret):
        return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}

    return {each["metadata"]["name"]: plain(each) for each in api.list("v1", "Secret", namespace)}


def pod_template(api, namespace):
    return api.get("apps/v1", "Deployment", "web", namespace)["spec"]["template"]


def test_generated_values_stay_until_the_user_sets_them(argo, api, testbed, namespace, tmp_path):
    app = argo.app(namespace, syncPolicy=AUTOMATED)
    app.repository.commit(FILES)
    app.create().wait()
    first, pods = secrets(api, namespace), pod_template(api, namespace)
    assert set(first) == {"plain", "looking", "once", "tls"}

    app.wait(revision=app.push(files={"README.md": "Only words."}))
    assert (secrets(api, namespace), pod_template(api, namespace)) == (first, pods)

    upgrade = {
        "app/Chart.yaml": CHART.format("2.0.0"),
        "app/values.yaml": "host: elsewhere\nonce: true",
        "app/templates/plain.yaml": PLAIN.replace("16", "32"),
    }
    app.wait(revision=app.push(files=upgrade))
    password = first["plain"]["password"]
    moved = {"password": password, "url": f"postgres://app:{password}@elsewhere/shop"}
    assert secrets(api, namespace) == first | {"plain": moved}
    assert pod_template(api, namespace) != pods
    bundle = app.live(config_map("bundle"))["data"]["ca"]
    write_tree(tmp_path, {"ca": bundle, "crt": first["tls"]["crt"]})
    testbed.workspace.run("openssl", "verify", "-CAfile", tmp_path / "ca", tmp_path / "crt")

    app.wait(revision=app.push(files={"app/values.yaml": "host: db\npassword: chosen"}))
    now = secrets(api, namespace)
    assert now["plain"] == {"password": "chosen", "url": "postgres://app:chosen@db/shop"}
    assert "once" not in now


def test_a_chart_in_a_kustomization_keeps_its_values_too(argo, api, namespace):
    argo.configure("argocd-cm", {"kustomize.buildOptions": "--enable-helm"})
    patch = [{"op": "copy", "from": "/stringData/password", "path": "/stringData/copy"}]
    kustomization = {
        "namePrefix": "x-",
        "helmCharts": [{"name": "shop", "releaseName": "shop"}],
        "patches": [{"target": {"name": "plain"}, "patch": json.dumps(patch)}],
    }
    chart = {path.replace("app/", "app/charts/shop/"): text for path, text in FILES.items()}
    app = argo.app(namespace, syncPolicy=AUTOMATED)
    app.repository.commit({**chart, "app/kustomization.yaml": json.dumps(kustomization)})
    app.create().wait()
    first, pods = secrets(api, namespace), app.live(deployment("x-web"))
    assert set(first) == {"x-plain", "x-looking", "x-once", "x-tls"}
    assert "inflated" not in json.dumps(pods)

    app.wait(revision=app.push(files={"README.md": "Only words."}))
    assert secrets(api, namespace) == first
    assert app.live(deployment("x-web"))["spec"] == pods["spec"]

    moved = {"app/charts/shop/values.yaml": "host: elsewhere\nonce: true"}
    app.wait(revision=app.push(files=moved))
    url = f"postgres://app:{first['x-plain']['password']}@elsewhere/shop"
    assert secrets(api, namespace) == first | {"x-plain": first["x-plain"] | {"url": url}}


def test_the_values_that_argo_cd_generated_stay(argo, api, testbed, namespace, tmp_path):
    app = argo.app(namespace, syncPolicy=AUTOMATED)
    app.repository.commit(FILES)
    chart = write_tree(tmp_path, FILES) / "app"
    printed = testbed.workspace.run("helm", "template", app.name, chart, "-n", namespace).stdout
    listed = []
    for each in yaml.safe_load_all(printed):
        group, _, version = each["apiVersion"].rpartition("/")
        kind, name = each["kind"], each["metadata"]["name"]
        each["metadata"]["namespace"] = namespace
        mark = f"{app.name}:{group}/{kind}:{namespace}/{name}"
        each["metadata"].setdefault("annotations", {})[TRACKING] = mark
        api.apply(each, manager="argocd-controller")
        place = {"namespace": namespace, "name": name}
        listed.append({"group": group, "version": version, "kind": kind, **place})
    app.subject["status"] = {"resources": listed}
    before = secrets(api, namespace), pod_template(api, namespace)

    app.create().wait(phase=None)
    app.act("sync", "prune=true")
    app.wait()
    assert (secrets(api, namespace), pod_template(api, namespace)) == before

    app.wait(revision=app.push(files={"app/values.yaml": "host: elsewhere\nonce: true"}))
    assert pod_template(api, namespace) != before[1]


def test_lookup_sees_only_what_the_project_permits(argo, api, namespace, elsewhere):
    rules = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": namespace}]}
    project = api.apply(manifest(ARGO, "AppProject", unique("p"), argo.control_plane, spec=rules))
    for place, value in [(namespace, "near"), (elsewhere, "far")]:
        api.apply(manifest("v1", "ConfigMap", "given", place, data={"key": value}))
    read = '{{ dig "data" "key" "none" (lookup "v1" "ConfigMap" "%s" "given") }}'
    each = '{{ range (lookup "v1" "ConfigMap" "" "").items }}{{ dig "data" "key" "" . }}{{ end }}'
    data = {"near": read % namespace, "far": read % elsewhere, "all": each}
    template = json.dumps(config_map("seen") | {"data": data}).replace('\\"', "`")
    app = argo.app(namespace, project=project["metadata"]["name"], syncPolicy=AUTOMATED)
    app.repository.commit({"app/Chart.yaml": CHART.format("1"), "app/templates/a.yaml": template})

    app.create().wait()
    assert app.live(config_map("seen"))["data"] == {"near": "near", "far": "none", "all": "near"}
    app.wait_condition("LookupWarning", f"ConfigMap {elsewhere}/given")


def chart_of(argo, namespace, values="", policy=AUTOMATED, **templates):
    app = argo.app(namespace, syncPolicy=policy)
    files = {f"app/templates/{name}.yaml": text for name, text in templates.items()}
    app.repository.commit({"app/Chart.yaml": CHART.format("1"), "app/values.yaml": values, **files})
    return app


def test_deleting_a_secret_rotates_it_each_time(argo, api, namespace):
    app = chart_of(argo, namespace, "host: db", plain=PLAIN).create()
    seen = set()
    for _ in range(3):
        seen.add(eventually(lambda: secrets(api, namespace))["plain"]["password"])
        app.wait()
        # Syncs are told apart by the second in which they start.
        time.sleep(1)
        api.delete(manifest("v1", "Secret", "plain", namespace))
    assert len(seen) == 3


def test_a_renamed_secret_stays_while_a_claim_does(argo, api, namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = json.dumps(manifest("v1", "PersistentVolumeClaim", "data", spec=spec))
    app = chart_of(argo, namespace, "host: db", plain=PLAIN, claim=claim).create()
    before = eventually(lambda: secrets(api, namespace))
    app.push(files={"app/templates/plain.yaml": PLAIN.replace("name: plain", "name: auth")})
    app.wait_condition("HeldDeletionWarning", f"Secret {namespace}/plain")
    eventually(lambda: "auth" in secrets(api, namespace))
    assert secrets(api, namespace)["plain"] == before["plain"]


@pytest.mark.parametrize(
    "text", ["a{{hunter2}}", 'a"{{$hunter2}}', "a{{.hunter2.x}}", "{{1hunter2}}"]
)
def test_an_error_in_tpl_does_not_quote_the_value(argo, namespace, text):
    template = PLAIN.replace(".Values.password |", "tpl .Values.password . |")
    app = chart_of(argo, namespace, json.dumps({"password": text}), plain=template).create()
    app.wait_condition("ComparisonError", "tpl .Values.password")
    assert "hunter2" not in json.dumps(app.status())
