"""Race fastact against NumPy/SciPy, PyTorch, JAX and ONNX Runtime, and check its speed targets."""

import argparse
import random
import time
from collections.abc import Iterator
from pathlib import Path

from fastact._bench.peers import PEER_NAMES
from fastact._bench.peers.problem import EVERY_FUNCTION, FLOATS, HALVES
from fastact._bench.peers.tables import LEGEND, Table

from .findings import Chart
from .publish import publish
from .records import Record, load, record_of
from .runner import run_section
from .sections import SECTIONS
from .track import Track

_COMMAND = "python -m benchmarks.race"
_CHECKOUT = Path(__file__).parents[2]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(_COMMAND, description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    add("--only", nargs="+", default=[], choices=EVERY_FUNCTION, metavar="FUNCTION")
    add("--dtype", nargs="+", default=[], choices=[*FLOATS, *HALVES])
    add(
        "--case", nargs="+", default=[], metavar="TEXT", help="row shapes whose label has this text"
    )
    add("--peers", nargs="+", default=[], choices=PEER_NAMES)
    add("--threads", type=int, default=1, help="for the sections that are not about threads")
    add("--seed", type=int, default=random.randrange(10**4), help="repeat a run's sizes")
    add("--budget", type=float, default=Track.budget, help="seconds per contestant and case")
    add("--largest", type=float, default=Track.largest, help="the most bytes in one array")
    add("--baseline", type=Path, metavar="CHECKOUT", help="a built 0.1.0, to time the rows beside")
    add(
        "--write",
        nargs="?",
        type=Path,
        const=_CHECKOUT,
        metavar="CHECKOUT",
        help="update docs/results.json, the docs and the README",
    )
    add("--stored", action="store_true", help="print docs/results.json, and time nothing")
    arguments = parser.parse_args()
    narrowed = arguments.only or arguments.dtype or arguments.case or arguments.peers
    if arguments.write and (narrowed or arguments.threads != 1):
        parser.error("--write takes whole sections: no filters and no --threads")
    if arguments.stored and (narrowed or arguments.write):
        parser.error("--stored takes whole sections: no filters and no --write")
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}: choose from {', '.join(SECTIONS)}")
    return arguments


def _race(given: argparse.Namespace) -> Iterator[tuple[str, Record]]:
    track = Track(
        given.seed,
        given.only,
        given.dtype,
        given.case,
        given.peers,
        given.budget,
        given.largest,
        given.baseline,
    )
    options = f"--seed {track.seed}" + " --baseline CHECKOUT" * bool(given.baseline)
    print(f"Repeat these sizes with --seed {track.seed}.\n", flush=True)
    for name in given.sections or SECTIONS:
        start = time.perf_counter()
        findings = run_section(name, track, given.threads)
        record = record_of(findings, f"{_COMMAND} {name} {options}")
        yield name, record
        if given.write:
            publish(given.write, name, record, [f for f in findings if isinstance(f, Chart)])
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)


def _stored(sections: list[str]) -> Iterator[tuple[str, Record]]:
    for name, record in load(_CHECKOUT).items():
        if name in (sections or SECTIONS):
            yield name, record
            print(f"{record.command}\n{record.machine}\n")


def main() -> None:
    given, targets = _arguments(), []
    print(f"Cells: {LEGEND}.\n")
    for name, record in _stored(given.sections) if given.stored else _race(given):
        print(f"## {name}\n")
        for table in record.tables:
            print(f"{table.title}\n\n{table.markdown()}\n")
        targets += [
            [name, t.claim, t.goal, t.measured, "met" if t.met else "**missed**"]
            for t in record.targets
        ]
    print(Table("", ["Section", "Target", "Goal", "Measured", "Verdict"], targets).markdown())


if __name__ == "__main__":
    main()
