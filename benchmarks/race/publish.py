"""Writing a section's findings between its markers in the docs, and touching nothing else."""

import contextlib
import platform
import re
from importlib import metadata
from pathlib import Path

import fastact
from fastact._backends.system import cpu_name
from fastact._bench.peers.tables import LEGEND, Table

from .findings import TARGET_HEADER, Chart, Finding, Headline, target_rows
from .sections import SECTIONS

_PACKAGES = ("numpy", "scipy", "numba", "torch", "jax", "onnxruntime", "ai-edge-litert")


def _split(path: Path, marker: str) -> tuple[str, str, str]:
    """Return the text before, inside and after a pair of markers."""
    pattern = rf"(.*<!-- race:{marker} -->\n)(.*)(<!-- /race:{marker} -->.*)"
    match = re.fullmatch(pattern, path.read_text("utf-8"), re.DOTALL)
    if not match:
        raise ValueError(f"{path} lacks <!-- race:{marker} --> and <!-- /race:{marker} -->")
    return match[1], match[2], match[3]


def _replace(path: Path, marker: str, *paragraphs: str) -> None:
    before, _, after = _split(path, marker)
    path.write_text(before + "".join(f"\n{text}\n" for text in paragraphs) + "\n" + after, "utf-8")


def _machine() -> str:
    versions = [f"Python {platform.python_version()}", f"fastact {fastact.__version__}"]
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return (
        f"{cpu_name()}, {fastact.get_num_threads()} CPUs, {platform.system()}, "
        f"backend `{fastact.available_backends()[0]}`.\n{', '.join(versions)}."
    )


def _merge_targets(page: Path, section: str, findings: list[Finding]) -> None:
    lines = [line for line in _split(page, "targets")[1].splitlines() if line.startswith("|")]
    old = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    rows = [row for row in old if row[0] in SECTIONS and row[0] != section]
    rows += target_rows(section, findings)
    rows.sort(key=lambda row: list(SECTIONS).index(row[0]))
    _replace(page, "targets", Table("", TARGET_HEADER, rows).markdown())


def publish(root: Path, section: str, findings: list[Finding], command: str) -> None:
    """Update docs/performance.md, its pictures and the README under `root`."""
    page, paragraphs = root / "docs" / "performance.md", []
    for finding in findings:
        if isinstance(finding, Headline):
            _replace(
                root / "README.md", "headline", finding.markdown(), f"{LEGEND}: {finding.title}."
            )
        elif isinstance(finding, Table):
            summary = f"<summary>{finding.title.replace('`', '')}</summary>"
            paragraphs.append(f"<details>{summary}\n\n{finding.markdown()}\n\n</details>")
        elif isinstance(finding, Chart):
            from .charts import draw

            draw(finding, root / "docs" / "images" / f"{finding.name}.png")
            paragraphs.insert(0, f"![{finding.title}](images/{finding.name}.png)")
    _replace(page, section, *paragraphs, f"`{command}`")
    _replace(page, "machine", _machine())
    _merge_targets(page, section, findings)
