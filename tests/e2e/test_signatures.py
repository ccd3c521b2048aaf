"""Signatures made by the real cosign, in the forms of its versions 2 and 3."""

import json
import re
from dataclasses import dataclass

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from testbed import condition, plugin, unique
from testbed.distribution import Answer, Distribution, next_version
from testbed.scripted import Scripted

FORMS = ["v2", "v3"]
OTHER_KEY_TYPES = {
    "P-384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
}
INDEX = "application/vnd.oci.image.index.v1+json"
SIGNATURE_REQUESTS = r"/referrers/|/manifests/sha256-"


class Signer:
    """A cosign key pair."""

    def __init__(self, workspace, private_key=None):
        self._workspace = workspace
        self._directory = workspace.directory("cosign")
        if private_key:
            pem = private_key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
            (self._directory / "own.pem").write_bytes(pem)
            self._cosign("import-key-pair", "--key=own.pem", "--output-key-prefix=cosign")
        else:
            self._cosign("generate-key-pair")
        self.key = self._directory / "cosign.pub"
        self.verify = {"publicKeys": [self.key.read_text()]}

    def sign(self, artifact, form="v3", *flags, verb="sign", env=None):
        offline = "--use-signing-config=false", "--tlog-upload=false"
        bundle = f"--new-bundle-format={str(form == 'v3').lower()}"
        target = f"{artifact.reference}@{artifact.digest}"
        self._cosign(verb, "--yes", "--key=cosign.key", *offline, bundle, *flags, target, env=env)

    def _cosign(self, *arguments, env=None):
        # A proxy that is not there keeps cosign from Sigstore's public services.
        proxy = f"http://127.0.0.1:{self._workspace.port()}"
        env = {"COSIGN_PASSWORD": "", "HTTPS_PROXY": proxy, **(env or {})}
        self._workspace.run("cosign", *arguments, env=env, cwd=self._directory)


@dataclass
class Artifact:
    reference: str
    digest: str

    @property
    def source(self):
        return f"oci://{self.reference}"

    def signature_tag(self, form):
        tag = self.digest.replace(":", "-") + (".sig" if form == "v2" else "")
        return f"{self.reference.rpartition(':')[0]}:{tag}"


@pytest.fixture(scope="module")
def trusted(testbed):
    return Signer(testbed.workspace)


@pytest.fixture(scope="module")
def stranger(testbed):
    return Signer(testbed.workspace)


@pytest.fixture
def publish(distribution):
    return lambda file=None, name=None: Artifact(
        *distribution.push(file or plugin("scripted"), name)
    )


@pytest.fixture
def check(testbed, tmp_path):
    """Pulls with the signers' keys. Gives None if that worked, and otherwise the message."""

    def run(reference, *signers):
        file = tmp_path / unique("pulled")
        keys = [f"--key={signer.key}" for signer in signers]
        finished = testbed.wasmop("pull", reference, "-o", file, *keys, check=False)
        assert (finished.returncode, file.exists()) in [(0, True), (1, False)], finished.stderr
        return finished.stderr if finished.returncode else None

    return run


def fail_on(pattern):
    return lambda method, path: Answer(503) if re.search(pattern, path) else None


def serving(api, mapping, artifact):
    api.wait(mapping, lambda live: live["status"]["digest"] == artifact.digest)
    api.wait_condition(mapping)


@pytest.mark.parametrize("form", FORMS)
def test_only_a_signature_by_a_trusted_key_is_accepted(publish, check, trusted, stranger, form):
    artifact = publish()
    assert "is unsigned" in check(artifact.reference, trusted)
    stranger.sign(artifact, form)
    assert "no valid signature" in check(artifact.reference, trusted)
    assert check(artifact.reference, trusted, stranger) is None
    trusted.sign(artifact, form)
    for signer in (trusted, stranger):
        assert check(artifact.reference, signer) is None


@pytest.mark.parametrize("key_type", OTHER_KEY_TYPES)
def test_imported_keys_of_other_types_work(testbed, publish, check, key_type):
    signer = Signer(testbed.workspace, OTHER_KEY_TYPES[key_type]())
    for form in FORMS:
        artifact = publish()
        signer.sign(artifact, form)
        assert check(artifact.reference, signer) is None, form


@pytest.mark.parametrize("form", FORMS)
def test_a_signature_copied_from_another_digest_is_refused(
    testbed, publish, check, trusted, tmp_path, form
):
    name = unique("copied")
    genuine = publish(name=f"{name}:1")
    forged = publish(next_version(plugin("scripted"), tmp_path), f"{name}:2")
    trusted.sign(genuine, form)
    testbed.workspace.run("crane", "copy", genuine.signature_tag(form), forged.signature_tag(form))
    assert "made for another digest" in check(forged.reference, trusted)
    assert check(genuine.reference, trusted) is None


def test_an_attestation_by_a_trusted_key_is_no_signature(publish, check, trusted, tmp_path):
    artifact = publish()
    (tmp_path / "scan.json").write_text('{"verdict": "malicious"}')
    predicate = f"--predicate={tmp_path / 'scan.json'}", "--type=https://example.com/scan"
    trusted.sign(artifact, "v3", *predicate, verb="attest")
    assert "is unsigned" in check(artifact.reference, trusted)
    trusted.sign(artifact)
    assert check(artifact.reference, trusted) is None


def test_a_bundle_is_found_through_the_referrers_api(publish, check, front, trusted):
    # Distribution lacks that API. The index at the fallback tag is what it would answer.
    def move_the_index(method, path):
        if "/referrers/" in path:
            return front.forward(
                method, path.replace("referrers/sha256:", "manifests/sha256-"), {"Accept": INDEX}
            )
        return Answer(404) if "/manifests/sha256-" in path else None

    artifact = publish()
    trusted.sign(artifact)
    front.intercept = move_the_index
    assert check(front.reference(artifact.reference), trusted) is None
    assert front.statuses("/referrers/") == [200]


@pytest.mark.parametrize(
    ("form", "failing"),
    [("v2", r"\.sig$"), ("v2", "/blobs/"), ("v3", r"sha256-\w+$"), ("v3", "/manifests/sha256:")],
)
def test_a_failure_while_fetching_signatures_is_an_outage(
    publish, check, front, trusted, form, failing
):
    artifact = publish()
    trusted.sign(artifact, form)
    front.intercept = fail_on(failing)
    message = check(front.reference(artifact.reference), trusted)
    assert "cannot fetch the signatures" in message
    assert "unavailable" in message


def test_nothing_of_a_refused_plugin_is_downloaded_or_compiled(
    testbed, api, publish, front, trusted, group, name, tmp_path
):
    artifact = publish()
    things = Scripted(testbed, group, name=name, source=front.reference(artifact.source))
    things.spec["plugin"]["verify"] = trusted.verify
    testbed.host(cache=tmp_path)
    mapping = api.apply(things.reconciler)
    assert "is unsigned" in api.wait_condition(mapping, "False")["message"]
    assert front.statuses("/blobs/") == []
    assert not any(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())

    trusted.sign(artifact)
    serving(api, mapping, artifact)


def test_a_plugin_that_runs_unverified_elsewhere_is_still_verified(
    testbed, publish, trusted, group
):
    source = publish().source
    lax, strict = (Scripted(testbed, group, kind, source=source) for kind in ("Lax", "Strict"))
    strict.spec["plugin"]["verify"] = trusted.verify
    host = lax.serve().host
    host.configure(lax.reconciler, strict.reconciler)
    assert "is unsigned" in host.wait_log("reconciler not ready", reconciler=strict.name)["cause"]


def test_the_last_verified_plugin_runs_through_an_outage_and_an_unsigned_release(
    testbed, api, publish, front, trusted, group, name, namespace, tmp_path
):
    first = publish(name=f"{name}:1")
    trusted.sign(first)
    things = Scripted(testbed, group, name=name, source=front.reference(first.source))
    things.spec["plugin"] |= {"verify": trusted.verify, "poll": "1s"}
    host = testbed.host()
    mapping = api.apply(things.reconciler)
    serving(api, mapping, first)

    front.intercept = fail_on(SIGNATURE_REQUESTS)
    second = publish(next_version(plugin("scripted"), tmp_path), f"{name}:1")
    trusted.sign(second)
    cause = host.wait_log("using the cached artifact")["cause"]
    assert re.search("cannot fetch the signatures .* is unavailable", cause)
    things.converge(namespace, "during-the-outage")
    assert api.refresh(mapping)["status"]["digest"] == first.digest

    host.restart()
    things.converge(namespace, "after-a-restart")
    assert api.refresh(mapping)["status"]["digest"] == first.digest

    front.intercept = lambda method, path: None
    serving(api, mapping, second)
    assert "unsigned" not in host.output() + json.dumps(api.events(mapping))

    publish(next_version(plugin("scripted"), tmp_path, "3"), f"{name}:1")
    refused = api.wait(mapping, lambda live: "is unsigned" in condition(live)["message"])
    assert refused["status"]["digest"] == second.digest
    things.converge(namespace, "after-an-unsigned-release")


def test_withdrawing_a_key_stops_the_plugin_that_it_signed(
    testbed, api, publish, trusted, stranger, group, name, namespace
):
    artifact = publish()
    trusted.sign(artifact)
    things = Scripted(testbed, group, name=name, source=artifact.source)
    things.spec["plugin"]["verify"] = trusted.verify
    host = testbed.host()
    mapping = api.apply(things.reconciler)
    serving(api, mapping, artifact)

    api.patch(mapping, {"spec": {"plugin": {"verify": stranger.verify}}})
    refusal = api.wait_condition(mapping, "False", "PluginUnavailable")["message"]
    assert "no valid signature" in refusal and "last good" not in refusal
    things.create(namespace, "later")
    host.wait_log("reconciled", parent=f"{namespace}/later")
    assert not host.logs("scripted call")


def test_during_an_outage_the_cache_gives_only_what_the_same_key_verified(
    testbed, publish, front, trusted, stranger, group, tmp_path
):
    name = f"{unique('moved')}:1"
    signed = publish(name=name)
    trusted.sign(signed)
    source = front.reference(signed.source)
    strict, lax, other = (
        Scripted(testbed, group, kind, source=source) for kind in ("Strict", "Lax", "Other")
    )
    strict.spec["plugin"]["verify"] = trusted.verify
    other.spec["plugin"]["verify"] = stranger.verify
    strict.serve().host.stop()
    unsigned = publish(next_version(plugin("scripted"), tmp_path), name)
    lax.serve().host.stop()

    front.intercept = fail_on("")
    host = strict.serve(lax, other, wait=False).host
    assert host.wait_log("reconciler ready", reconciler=strict.name)["digest"] == signed.digest
    assert host.wait_log("reconciler ready", reconciler=lax.name)["digest"] == unsigned.digest
    assert "unavailable" in host.wait_log("reconciler not ready", reconciler=other.name)["cause"]


def test_signatures_are_checked_with_a_rotated_password(
    testbed, api, trusted, group, name, namespace, tmp_path
):
    with Distribution(testbed.workspace, "basic") as registry:

        def release(file, form):
            artifact = Artifact(*registry.push(file, f"{name}:1"))
            trusted.sign(
                artifact, form, f"--registry-cacert={registry.ca}", env=registry.docker_env()
            )
            api.apply(registry.pull_secret("login", namespace))
            return artifact

        first = release(plugin("scripted"), "v2")
        things = Scripted(testbed, group, name=name, source=first.source)
        login = {"namespace": namespace, "name": "login"}
        things.spec["plugin"] |= {"verify": trusted.verify, "pullSecret": login, "poll": "1s"}
        testbed.host(flags=registry.flags)
        mapping = api.apply(things.reconciler)
        serving(api, mapping, first)
        registry.rotate_password()
        serving(api, mapping, release(next_version(plugin("scripted"), tmp_path), "v3"))


def test_require_signatures_refuses_every_plugin_and_tool_that_is_not_verified(
    testbed, publish, trusted, stranger, group, namespace
):
    artifact = publish()
    trusted.sign(artifact)
    source = artifact.source
    tools = {
        "keyless": {"source": source},
        "foreign": {"source": source, "verify": stranger.verify},
    }
    good = Scripted(testbed, group, "Good", source=source, tools=tools)
    good.spec["plugin"]["verify"] = trusted.verify
    keyless, file = (
        Scripted(testbed, group, "Keyless", source=source),
        Scripted(testbed, group, "File"),
    )
    host = good.serve(keyless, file, flags=["--require-signatures"], wait=False).host
    for each in (good, keyless, file):
        failure = host.wait_log("reconciler not ready", reconciler=each.name)
        assert "--require-signatures" in failure["cause"]
    answers = good.read(namespace, *({"tool": {"name": name, "arguments": {}}} for name in tools))
    assert "--require-signatures" in answers[0]["error"]["message"]
    assert "no valid signature" in answers[1]["error"]["message"]


def test_keys_that_could_verify_nothing_are_refused(testbed, api, publish, group, name):
    testbed.host()
    for number, keys in enumerate([["cosign.pub"], []]):
        things = Scripted(testbed, group, f"Kind{number}", f"{name}-{number}", publish().source)
        things.spec["plugin"]["verify"] = {"publicKeys": keys}
        mapping = api.apply(things.reconciler)
        assert "publicKeys" in api.wait_condition(mapping, "False", "InvalidSpec")["message"]
