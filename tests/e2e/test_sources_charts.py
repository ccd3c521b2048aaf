"""Charts and OCI artifacts as sources."""

import hashlib

import pytest
import yaml

from source_reads import Refusal, check, credentials, entries, file, resolve, serve
from testbed import unique
from testbed.charts import ChartRepository, archive
from testbed.distribution import USER, Distribution
from testbed.git import Link


@pytest.fixture(scope="module")
def kind(testbed):
    with serve(testbed) as kind:
        yield kind


@pytest.fixture
def charts():
    with ChartRepository() as charts:
        yield charts


def version(url, revision, chart="web", **options):
    return resolve(url, revision, "chart", chart=chart, **options)


def values(url, revision="", chart="web", **options):
    return file(url, revision, "values.yaml", "chart", chart=chart, **options)


def helm_package(testbed, directory, number):
    source = directory / number / "web"
    source.mkdir(parents=True)
    chart = {"apiVersion": "v2", "name": "web", "version": number}
    (source / "Chart.yaml").write_text(yaml.safe_dump(chart))
    (source / "values.yaml").write_text(f"from: {number}")
    testbed.workspace.run("helm", "package", source, "--destination", directory)
    return directory / f"web-{number}.tgz"


def test_a_repository_that_helm_made_serves_versions_and_ranges(
    testbed, kind, namespace, charts, tmp_path
):
    for number in ["1.2.0", "1.10.0", "2.0.0-rc.1"]:
        helm_package(testbed, tmp_path, number)
    testbed.workspace.run("helm", "repo", "index", tmp_path)
    charts.files = {f"/stable/{path.name}": path.read_bytes() for path in tmp_path.glob("*.*[lz]")}
    url = f"{charts.url}/stable"
    listing = [{"path": name, "kind": "file"} for name in ["Chart.yaml", "values.yaml"]]
    check(
        kind,
        namespace,
        (version(url, ""), "1.10.0"),
        (version(url, "1.2"), "1.2.0"),
        (version(url, ">=1.0.0-0"), "2.0.0-rc.1"),
        (values(url, "1.2.0"), "from: 1.2.0"),
        (entries(url, "1.2.0", kind="chart", chart="web"), listing),
        (version(url, "3.x"), Refusal("not-found", 'no version of web that matches "3.x"')),
        (version(url, "HEAD"), Refusal("invalid", "not a chart version")),
        (version(url, "", chart="db"), Refusal("not-found", 'no chart "db"')),
        (version(url, "", chart="../web"), Refusal("invalid", "chart's name")),
    )
    paths = [request.path for request in charts.requests]
    assert paths == ["/stable/index.yaml", "/stable/web-1.2.0.tgz"]


def test_a_poll_asks_if_the_index_changed_and_finds_a_new_version(kind, api, namespace, charts):
    charts.add("web", "1.0.0", {"values.yaml": "old"})
    parent = kind.converge(namespace, reads=[values(charts.url, "1.x", pollSeconds=1)])
    charts.add("web", "1.1.0", {"values.yaml": "new"})
    api.wait(parent, lambda live: live["status"]["reads"] == [{"ok": "new"}])
    polls = [request for request in charts.requests if request.path == "/index.yaml"]
    assert all(poll.headers["If-None-Match"] for poll in polls[1:])


def test_a_refresh_sees_a_version_that_was_published_again(kind, namespace, charts):
    charts.add("web", "1.0.0", {"values.yaml": "first"})
    check(kind, namespace, (values(charts.url, "1.0.0"), "first"))
    charts.add("web", "1.0.0", {"values.yaml": "second"})
    check(kind, namespace, (values(charts.url, "1.0.0", refresh=True), "second"))


def test_an_archive_elsewhere_needs_a_grant_and_gets_no_credentials(
    testbed, kind, api, namespace, charts
):
    with ChartRepository(users={"ada": "password"}) as private:
        charts.add("web", "1.0.0", {"values.yaml": "far"})
        far = f"{charts.url}/charts/web-1.0.0.tgz"
        private.add("web", "1.0.0", {"values.yaml": "far"}, url=far)
        private.add("web", "2.0.0", {"values.yaml": "near"})
        login = credentials(api, namespace, username="ada", password="password")
        reads = [values(private.url, at, credentials=login) for at in ["1.0.0", "2.0.0"]]
        check(
            kind,
            namespace,
            (reads[0], "far"),
            (reads[1], "near"),
            (values(private.url, "2.0.0"), Refusal("unavailable", "requires authentication")),
        )
        with serve(testbed, [f"{private.url}/*"]) as narrow:
            check(narrow, namespace, (reads[0], Refusal("denied", far)), (reads[1], "near"))
    assert [request.headers["Authorization"] for request in charts.requests] == [None]


def test_a_bad_index_or_archive_gives_a_cause(kind, namespace, charts, tmp_path):
    local = tmp_path / "web.tgz"
    local.write_bytes(charts.add("local", "1.0.0", url=local.as_uri()))
    charts.add("escapes", "1.0.0", {"../../values.yaml": "text"})
    charts.add("linked", "1.0.0", {"values.yaml": Link("../../values.yaml")})
    charts.files["/broken/index.yaml"] = b"apiVersion: v1\nentries: [\n"
    check(
        kind,
        namespace,
        (values(charts.url, chart="local"), Refusal("unavailable", "no network URL")),
        (values(charts.url, chart="escapes"), Refusal("invalid", "leaves the archive")),
        (values(charts.url, chart="linked"), Refusal("invalid", "leaves the source")),
        (values(f"{charts.url}/broken"), Refusal("unavailable", "index.yaml", "line 2")),
        (values(f"{charts.url}/none"), Refusal("not-found", "/none/index.yaml")),
    )


def test_an_index_past_the_yaml_parsers_own_bounds_is_read(kind, namespace, charts):
    release = "  - {version: 1.%d.0, urls: [a], keywords: [" + "k, " * 40 + "]}\n"
    releases = "".join(release % number for number in range(8000))
    charts.files["/index.yaml"] = f"apiVersion: v1\nentries:\n  web:\n{releases}".encode()
    check(kind, namespace, (version(charts.url, "1.x"), "1.7999.0"))


def test_charts_that_helm_pushed_are_read_from_a_registry(
    testbed, kind, namespace, registry, charts, tmp_path
):
    url = f"oci://{registry.address}/{unique('charts')}"
    for number in ["1.2.0", "1.10.0+build.5"]:
        packaged = helm_package(testbed, tmp_path, number)
        testbed.workspace.run("helm", "push", "--plain-http", packaged, url)
    charts.add("web", "1.2.0", url=f"{url}/web:1.2.0")
    check(
        kind,
        namespace,
        (version(url, "^1"), "1.10.0+build.5"),
        (values(url, "^1"), "from: 1.10.0+build.5"),
        (values(url, "1.2.0"), "from: 1.2.0"),
        (values(charts.url), "from: 1.2.0"),
        (version(url, "1.3.0"), Refusal("not-found", "1.3.0")),
        (version(url, "2.x"), Refusal("not-found", "no version in the range")),
    )


def test_a_chart_in_a_private_registry_is_read_only_with_a_login(
    testbed, kind, api, namespace, tmp_path
):
    with Distribution(testbed.workspace, "token") as private:
        url = f"oci://{private.address}/charts"
        push = [
            "helm",
            "push",
            "--ca-file",
            private.ca,
            helm_package(testbed, tmp_path, "1.0.0"),
            url,
        ]
        testbed.workspace.run(*push, "--username", USER, "--password", private.password)

        def read(**login):
            option = credentials(api, namespace, **login)
            return values(url, "1.x", ca=private.ca.read_text(), credentials=option)

        check(
            kind,
            namespace,
            (read(username=USER, password=private.password), "from: 1.0.0"),
            (read(token=private.token(["repository:charts/web:pull"])), "from: 1.0.0"),
            (read(username=USER, password="other"), Refusal("unavailable", "denied")),
            (read(), Refusal("unavailable", "requires authentication")),
        )


def test_an_oci_artifact_is_read_by_tag_range_or_digest_and_followed(
    testbed, kind, api, namespace, registry, tmp_path
):
    repository = f"{registry.address}/{unique('manifests')}"

    def push(tag, text, layer="tar+gzip"):
        (tmp_path / "layer").write_bytes(archive({"./f": text}, compress="gzip" in layer))
        typed = f"layer:application/vnd.oci.image.layer.v1.{layer}"
        command = ["oras", "push", "--plain-http", f"{repository}:{tag}", typed]
        digest = "go-template={{.digest}}"
        return testbed.workspace.run(*command, "--format", digest, cwd=tmp_path).stdout.strip()

    url = f"oci://{repository}"
    first = push("latest", "first")
    push("v1.0.0", "plain", "tar")
    push("other", "packed", "tar+zstd")
    check(
        kind,
        namespace,
        (resolve(url, kind="oci"), first),
        (file(url, first, kind="oci"), "first"),
        (file(url, "1.x", kind="oci"), "plain"),
        (file(url, "other", kind="oci"), Refusal("invalid", "no layer", "tar+zstd")),
        (file(url, "none", kind="oci"), Refusal("not-found", "none")),
        (file(f"{url}:latest", kind="oci"), Refusal("invalid", "to the revision")),
    )
    parent = kind.converge(namespace, reads=[file(url, kind="oci", pollSeconds=1)])
    push("latest", "second")
    api.wait(parent, lambda live: live["status"]["reads"] == [{"ok": "second"}])


def test_a_single_file_is_named_by_its_content_and_needs_a_grant_for_each_url(testbed, namespace):
    with ChartRepository() as releases, ChartRepository() as storage:
        releases.files["/a.yaml?v=1"] = storage.files["/b.yaml"] = b"text"
        releases.redirects["/b.yaml"] = f"{storage.url}/b.yaml"
        url, digest = f"{releases.url}/a.yaml?v=1", f"sha256:{hashlib.sha256(b'text').hexdigest()}"
        with serve(testbed, [f"{releases.url}/*"]) as narrow:
            check(
                narrow,
                namespace,
                (resolve(url, singleFile=True), digest),
                (file(url, path="content", singleFile=True), "text"),
                (resolve(f"{releases.url}/none", singleFile=True), Refusal("not-found", "/none")),
                (resolve(f"{releases.url}/b.yaml", singleFile=True), Refusal("denied", "leads to")),
                (resolve(f"{storage.url}/b.yaml", singleFile=True), Refusal("denied", storage.url)),
            )
        assert storage.requests == []
