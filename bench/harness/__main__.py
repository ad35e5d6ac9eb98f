"""Runs suites for some rounds, and prints or publishes their figures."""

import argparse
import signal
import sys
import time
import traceback
from http.client import HTTPException
from subprocess import SubprocessError

from . import publish
from .figures import Figure, summarize, table
from .rig import Rig
from .suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measures Towpath beside its peers. With no suite named, it runs all, and publishes the figures.",
        epilog="suites:\n" + "\n".join(f"  {name:18}{suite.title}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("--rounds", type=int, help="how often to measure each figure (default: 3 for most suites)")
    parser.add_argument("--publish", action="store_true", help="rewrite these suites' part of docs/performance.md")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def run(name: str, rounds: int | None) -> list[Figure]:
    suite, started = SUITES[name], time.monotonic()
    with Rig(rounds or suite.rounds) as rig:
        figures = summarize(suite.measure(rig))
    print(f"\n{name}: {suite.title} ({time.monotonic() - started:.0f} s)\n{table(figures)}", flush=True)
    return figures


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments, failed, missed = parse_arguments(), [], []
    for name in arguments.suites or SUITES:
        try:
            figures = run(name, arguments.rounds)
        except (RuntimeError, OSError, ValueError, LookupError, SubprocessError, HTTPException):
            # One broken suite should not cost the figures of the rest.
            traceback.print_exc()
            failed.append(name)
            continue
        missed += [f"{name}: {figure.name}" for figure in figures if figure.verdict == "missed"]
        if arguments.publish or not arguments.suites:
            publish.update(name, SUITES[name].published(figures))
    print(f"\nTargets missed: {len(missed)}", *missed, sep="\n  ")
    if failed:
        print(f"These suites broke, and have no new figures: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
