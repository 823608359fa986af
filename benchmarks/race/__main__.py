"""Race fastact against NumPy/SciPy, PyTorch, JAX and ONNX Runtime, and check its speed targets."""

import argparse
import random
import time

from fastact._peers import PEER_NAMES

from .findings import Table, Target, targets_table
from .runner import run_section
from .sections import SECTIONS
from .track import EVERY_FUNCTION, FLOATS, Track


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; default: all")
    add("--only", nargs="+", default=[], choices=EVERY_FUNCTION, metavar="FUNCTION")
    add("--dtype", nargs="+", default=[], choices=[*FLOATS, "float16", "bfloat16"])
    add("--case", nargs="+", default=[], metavar="TEXT", help="shapes whose label has this text")
    add("--peers", nargs="+", default=[], choices=PEER_NAMES)
    add("--threads", type=int, default=1, help="for the sections that are not about threads")
    add("--seed", type=int, default=random.randrange(10**4), help="repeat a run's sizes")
    add("--budget", type=float, default=Track.budget, help="seconds per contestant and case")
    add("--largest", type=float, default=Track.largest, help="the most bytes in one array")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}: choose from {', '.join(SECTIONS)}")
    return arguments


def main() -> None:
    given = _arguments()
    track = Track(
        given.seed, given.only, given.dtype, given.case, given.peers, given.budget, given.largest
    )
    targets: list[Target] = []
    for name in given.sections or SECTIONS:
        print(f"## {name} (--seed {track.seed})\n", flush=True)
        start = time.perf_counter()
        findings = run_section(name, track, given.threads)
        for finding in findings:
            if isinstance(finding, Table):
                print(f"{finding.title}\n\n{finding.markdown()}\n")
        targets += [finding for finding in findings if isinstance(finding, Target)]
        print(f"{name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    print(targets_table(targets).markdown())


if __name__ == "__main__":
    main()
