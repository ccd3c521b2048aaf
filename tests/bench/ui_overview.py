"""The overview of `wasmop ui`, and `wasmop status`, with 5,000 parents."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from testbed import Json, Testbed, manifest
from testbed.browser import Browser
from testbed.ui import Ui

PARENTS = 5000
GROUP = "bench.example.com"
# From a key to the frame that shows its result.
SEARCH = """
const [text, done] = arguments, box = document.querySelector("input[type=search]");
const start = performance.now();
box.value = text;
box.dispatchEvent(new Event("input"));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
"""


def parent(number: int, state: str) -> Json:
    """About 4 KB, as an Application with a short history is."""
    history = [{"id": each, "revision": f"{each:040}"} for each in range(60)]
    status = {"health": state, "history": history}
    return manifest(f"{GROUP}/v1", "Thing", f"thing-{number}", "default", status=status)


def setting() -> list[Json]:
    """The kind, and the report of a host that serves it. No host runs."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": "Thing", "plural": "things"}
    spec = {"group": GROUP, "names": names, "scope": "Namespaced", "versions": [version]}
    report = {
        "metadata": {"name": "things"},
        "spec": {"for": {"apiVersion": f"{GROUP}/v1", "kind": "Thing"}},
        "status": {"plugin": {"view": {"health": "/status/health"}}},
    }
    labels, data = {"wasmop.dev/report": "things"}, {"reconciler.json": json.dumps(report)}
    return [
        manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"things.{GROUP}", spec=spec
        ),
        manifest("v1", "ConfigMap", "report", "default", metadata={"labels": labels}, data=data),
    ]


def timed(what: str, *steps: Callable[[], object]) -> None:
    start = time.perf_counter()
    for step in steps:
        step()
    print(f"  {what:28} {time.perf_counter() - start:6.2f} s")


def main() -> None:
    with Testbed() as testbed:
        api, admin = testbed.remote.api, testbed.remote.admin
        for subject in setting():
            api.create(subject)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: api.create(parent(number, "Healthy")), range(PARENTS)))

        print(f"The viewer with {PARENTS} parents")
        timed("wasmop status", lambda: testbed.wasmop("status", access=admin))
        with Browser(testbed) as browser:
            ui = Ui(testbed, admin)

            def is_listed() -> object:
                return browser.wait(".listing footer", f"{PARENTS:,} parents")

            timed("first load", lambda: browser.sign_in(ui), is_listed)
            timed("reload", browser.driver.refresh, is_listed)
            timed(
                "from a change to the page",
                lambda: api.apply(parent(4321, "Degraded")),
                lambda: browser.wait("tbody tr:first-child", "Degraded"),
            )
            texts = ["thing-4321"[:length] for length in range(1, 11)]
            keys = [browser.driver.execute_async_script(SEARCH, text) for text in texts]
            print(f"  a key in the search box, median {statistics.median(keys):.0f} ms")
            print(f"  memory of wasmop ui {ui.process.rss() >> 20} MiB")


if __name__ == "__main__":
    main()
