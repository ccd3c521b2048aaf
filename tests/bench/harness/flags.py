"""The flags that the benchmarks have in common."""

import argparse
from pathlib import Path

from testbed import DIST


def flag_parser(description: str | None) -> argparse.ArgumentParser:
    """It has `--wasmop` already."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--wasmop", type=_program, default=str(DIST / "wasmop"), help="the program to measure"
    )
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is missing; run `make build`")
    return Path(text)
