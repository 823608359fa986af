"""Race fastact against NumPy/SciPy, PyTorch, JAX and ONNX Runtime, and check its speed targets."""

import argparse
import random
import time
from pathlib import Path

from fastact._bench.peers import PEER_NAMES
from fastact._bench.peers.problem import EVERY_FUNCTION, FLOATS, HALVES
from fastact._bench.peers.tables import LEGEND, Table

from .findings import TARGET_HEADER, Headline, target_rows
from .publish import publish
from .runner import run_section
from .sections import SECTIONS
from .track import Track

_COMMAND = "python -m benchmarks.race"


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
        const=Path(__file__).parents[2],
        metavar="CHECKOUT",
        help="update the docs and the README",
    )
    arguments = parser.parse_args()
    narrowed = arguments.only or arguments.dtype or arguments.case or arguments.peers
    if arguments.write and (narrowed or arguments.threads != 1):
        parser.error("--write takes whole sections: no filters and no --threads")
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}: choose from {', '.join(SECTIONS)}")
    return arguments


def main() -> None:
    given = _arguments()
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
    targets = []
    print(f"Cells: {LEGEND}. Repeat these sizes with --seed {track.seed}.\n")
    for name in given.sections or SECTIONS:
        print(f"## {name}\n", flush=True)
        start = time.perf_counter()
        findings = run_section(name, track, given.threads)
        for finding in findings:
            if isinstance(finding, Table) and not isinstance(finding, Headline):
                print(f"{finding.title}\n\n{finding.markdown()}\n")
        targets += target_rows(name, findings)
        if given.write:
            command = f"{_COMMAND} {name} --seed {track.seed}"
            publish(
                given.write, name, findings, command + " --baseline CHECKOUT" * bool(given.baseline)
            )
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    print(Table("", TARGET_HEADER, targets).markdown())


if __name__ == "__main__":
    main()
