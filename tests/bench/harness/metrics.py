"""Reading Prometheus's text format."""

from testbed import Testbed
from testbed.fleet import fetch


class Metrics:
    """Those of a wasmop that was started with `flag`."""

    def __init__(self, testbed: Testbed) -> None:
        self._port = testbed.workspace.port()
        self.flag = f"--metrics-addr=127.0.0.1:{self._port}"

    def total(self, name: str, **labels: str) -> float:
        status, text = fetch(self._port, "/metrics")
        assert status == 200, "wasmop serves no metrics; it may have ended"
        return sum_series(text, f"wasmop_{name}", **labels)


def sum_series(text: str, name: str, **labels: str) -> float:
    """The sum of the series that have this name and these labels."""
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    lines = (line for line in text.splitlines() if line.startswith((name + "{", name + " ")))
    return sum(float(line.split()[-1]) for line in lines if all(each in line for each in wanted))
