"""A warm overlay render in the kustomize tool, against running the kustomize program."""

import re
import statistics
import time

from testbed import Testbed
from testbed.paths import EXAMPLES
from testbed.tools import Tool

REPOSITORY = EXAMPLES / "deploy-repo"
OVERLAY = "shop/overlays/prod"
# The two take turns, so that other load on the machine falls on both.
ROUNDS = 5
RUNS = 20
TARGET = 0.5


def main() -> None:
    warm: list[float] = []
    native: list[float] = []
    with Testbed() as testbed:
        tool = Tool(testbed, "kustomize", {"/src": REPOSITORY})
        for _ in range(ROUNDS):
            done = tool.run({"path": f"/src/{OVERLAY}", "output": "yaml"}, repeat=RUNS)
            warm += map(float, re.findall(r"^run: (\S+) ms$", done.stderr, re.MULTILINE))
            for _ in range(RUNS):
                start = time.perf_counter()
                built = testbed.workspace.run("kustomize", "build", REPOSITORY / OVERLAY)
                native.append((time.perf_counter() - start) * 1000)
                assert built.stdout == done.stdout

    print(f"Kustomize render of {OVERLAY}, {ROUNDS * RUNS} runs each")
    for name, times in (("warm tool", warm), ("kustomize build", native)):
        median, mean = statistics.median(times), statistics.mean(times)
        print(f"  {name:16} median {median:6.1f} ms, mean {mean:6.1f} ms")
    ratio = statistics.median(warm) / statistics.median(native)
    print(f"  ratio of medians {ratio:.2f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
