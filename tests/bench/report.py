"""Prints the saved results as a Markdown table, and draws them."""

import argparse
import sys
from pathlib import Path

from bench.harness import chart, results, table
from testbed import ROOT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "performance.svg")
    path = parser.parse_args().chart
    rows = results.load()
    if not rows:
        sys.exit(f"{results.FOLDER} holds no results: run `make bench`")
    print(table.markdown(rows))
    path.write_text(chart.svg(rows))


if __name__ == "__main__":
    main()
