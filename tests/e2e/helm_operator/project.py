"""Builds a Helm project, and serves it with the Reconciler that `wasmop inspect` prints."""

import shutil
from pathlib import Path

import yaml

from testbed.charts import package

CACHE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-cache
"""


class Project:
    def __init__(self, testbed, fixture, folder, group):
        self.testbed, self.artifact = testbed, folder / "operator.wasm"
        self.folder = shutil.copytree(Path(__file__).parent / fixture, folder / fixture)
        for file in self.folder.rglob("*.*"):
            file.write_text(file.read_text().replace("example.test", group))
        [self.chart] = [file.parent for file in self.folder.rglob("Chart.yaml")]
        if fixture == "shop":
            (self.chart / "charts").mkdir()
            archive = package("cache", "1.0.0", {"templates/cache.yaml": CACHE})
            (self.chart / "charts/cache-1.0.0.tgz").write_bytes(archive)

    def build(self):
        self.testbed.wasmop("build", self.folder, "-o", self.artifact)

    def reconciler(self, name):
        self.build()
        printed = self.testbed.wasmop("inspect", self.artifact, "--reconciler").stdout
        reconciler = yaml.safe_load(printed)
        reconciler["metadata"]["name"] = name
        reconciler["spec"]["config"] = {"env": {"IMAGE": "shop:9"}}
        return reconciler
