"""The `bench` command."""

import itertools
from collections.abc import Sequence

from ..._backends.choice import available_backends
from ..._backends.system import cpu_name
from ..._backends.threads import get_num_threads
from ..peers import PEER_NAMES, installed_peers, level_the_field
from ..peers.contest import contest, entries_for
from ..peers.problem import ordinary_problem
from ..peers.tables import LEGEND, outcome_table
from .progress import show_progress

USUAL_FUNCTIONS = (
    *("relu", "leaky_relu", "sigmoid", "tanh", "elu", "silu", "gelu", "softplus"),
    *("softmax", "log_softmax", "logsumexp"),
)
_BUDGET = 0.025


def run(names: Sequence[str], dtypes: Sequence[str], size: int, threads: int) -> None:
    cases = list(itertools.product(dtypes, names or USUAL_FUNCTIONS))
    show_progress(0, len(cases))
    level_the_field(threads)
    peers, outcomes = installed_peers(), []
    for dtype, name in cases:
        problem = ordinary_problem(name, size, dtype)
        outcomes.append((f"{name} {dtype}", contest(problem, entries_for(problem, peers), _BUDGET)))
        show_progress(len(outcomes), len(cases))
    leads = {"Lead": [outcome.lead for _, outcome in outcomes]}
    print(
        f"{cpu_name()}; backends: {', '.join(available_backends())}; threads: {get_num_threads()}"
    )
    print(
        f"{size:,} elements, in rows of up to 1,024 where it matters; output allocation included\n"
    )
    print(outcome_table("", outcomes, leads).markdown())
    print(f"\nCells: {LEGEND}, on a sample of ordinary input.")
    print("Lead: the fastest peer's time over fastact's. NumPy includes SciPy if it is installed.")
    if any(outcome.disagree for _, outcome in outcomes):
        print("! marks an answer that is far from fastact's.")
    if absent := [name for name in PEER_NAMES if name not in peers]:
        print(f"Not installed: {', '.join(absent)}.")
