"""Time, inspect, tune and plot fastact's activation functions."""

import argparse
import difflib
import sys
from collections.abc import Callable, Collection

from ..._catalogue import ALIASES
from ..._functions.report import show_config
from ..._functions.tuning import TUNABLE
from ..peers.problem import EVERY_FUNCTION, FLOATS, ONE_INPUT
from . import bench, plot, tune

_PROGRAM = "python -m fastact"


def _one_of(choices: Collection[str]) -> Callable[[str], str]:
    def name(text: str) -> str:
        if (chosen := ALIASES.get(text, text)) in choices:
            return chosen
        options = difflib.get_close_matches(text, choices) or choices
        raise argparse.ArgumentTypeError(f"cannot take {text!r}: try {', '.join(options)}")

    return name


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a positive integer, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_PROGRAM, description=__doc__)
    commands = parser.add_subparsers(title="commands", required=True)

    def command(
        name: str, run: Callable[..., None], summary: str, functions: Collection[str] = ()
    ) -> Callable[..., argparse.Action]:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(run=run)
        if functions:
            default = ", ".join(bench.USUAL_FUNCTIONS) if name == "bench" else "all"
            sub.add_argument(
                "names",
                nargs="*",
                type=_one_of(functions),
                metavar="NAME",
                help=f"default: {default}",
            )
        return sub.add_argument

    add = command(
        "bench",
        bench.run,
        "speed and error beside the installed peers (the default)",
        EVERY_FUNCTION,
    )
    add("--dtype", dest="dtypes", nargs="+", choices=FLOATS, default=FLOATS)
    add("--size", type=_positive, default=65_536, help="elements (default: %(default)s)")
    add("--threads", type=_positive, default=1, help="for every library (default: 1)")
    command("info", show_config, "the CPU, the backends, which is chosen and why, the threads")
    command("tune", tune.run, "time the backends, and keep the winners", TUNABLE)
    add = command("plot", plot.run, "draw functions and their derivatives", ONE_INPUT)
    add("--error", action="store_true", help="add their error in ULP, beside the installed peers")
    add("--dtype", choices=FLOATS, default="float32")
    add("--range", dest="span", nargs=2, type=float, metavar=("LOW", "HIGH"), help="of x")
    add("--output", metavar="FILE", help="write a picture instead of opening a window")
    return parser


def main(arguments: list[str] | None = None) -> None:
    words = sys.argv[1:] if arguments is None else arguments
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words = ["bench", *words]
    given = vars(_parser().parse_args(words))
    try:
        given.pop("run")(**given)
    except KeyboardInterrupt:
        raise SystemExit(130) from None
