"""What is kept of a section's run, and the file that keeps it."""

import contextlib
import json
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from llvmlite import binding

import fastact
from fastact._backends.system import cpu_name
from fastact._bench.peers.tables import Table

from .findings import Finding, Headline, Job, Target
from .sections import SECTIONS

_FILE = Path("docs", "results.json")
_PACKAGES = ("numpy", "scipy", "numba", "torch", "jax", "onnxruntime", "ai-edge-litert")


class Record(NamedTuple):
    command: str
    machine: str
    targets: list[Target]
    jobs: list[Job]
    tables: list[Table]
    headlines: list[Table]


def _machine() -> str:
    versions = [f"Python {platform.python_version()}", f"fastact {fastact.__version__}"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return (
        f"{cpu_name()} ({binding.get_host_cpu_name()}), {fastact.get_num_threads()} CPUs, "
        f"{platform.system()}, backend {fastact.available_backends()[0]}. {', '.join(versions)}."
    )


def record_of(findings: list[Finding], command: str) -> Record:
    return Record(
        command,
        _machine(),
        targets=[f for f in findings if isinstance(f, Target)],
        jobs=[f for f in findings if isinstance(f, Job)],
        tables=[f for f in findings if isinstance(f, Table) and not isinstance(f, Headline)],
        headlines=[f for f in findings if isinstance(f, Headline)],
    )


def load(root: Path) -> dict[str, Record]:
    """Return the stored record of each section that has one."""
    return {
        name: Record(
            fields["command"],
            fields["machine"],
            [Target(**target) for target in fields["targets"]],
            [Job(**job) for job in fields["jobs"]],
            [Table(**table) for table in fields["tables"]],
            [Table(**table) for table in fields["headlines"]],
        )
        for name, fields in json.loads((root / _FILE).read_text("utf-8")).items()
        if name in SECTIONS
    }


def save(root: Path, records: dict[str, Record]) -> None:
    plain = {
        name: {
            field: value if isinstance(value, str) else [item._asdict() for item in value]
            for field, value in record._asdict().items()
        }
        for name, record in records.items()
    }
    text = json.dumps(plain, indent=1, ensure_ascii=False)
    # A table's row goes on one line, so that it can be read, searched and compared.
    text = re.sub(r'\[\n(?: +".*\n)+ +\]', lambda row: re.sub(r"\n *", " ", row[0]), text)
    (root / _FILE).write_text(text + "\n", "utf-8")
