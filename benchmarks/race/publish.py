"""Writing the stored results between their markers in the docs, and touching nothing else."""

import re
import statistics
from pathlib import Path

from fastact._bench.peers.tables import LEGEND, Table, figure

from .findings import Chart
from .records import Record, load, save
from .sections import SECTIONS


def _replace(path: Path, marker: str, *paragraphs: str) -> None:
    pattern = rf"(.*<!-- race:{marker} -->\n).*(<!-- /race:{marker} -->.*)"
    match = re.fullmatch(pattern, path.read_text("utf-8"), re.DOTALL)
    if not match:
        raise ValueError(f"{path} lacks <!-- race:{marker} --> and <!-- /race:{marker} -->")
    body = "".join(f"\n{text}\n" for text in paragraphs)
    path.write_text(f"{match[1]}{body}\n{match[2]}", "utf-8")


def _machines(records: dict[str, Record]) -> list[str]:
    """Name the machine, or each machine with its sections if there are several."""
    sections: dict[str, list[str]] = {}
    for name, record in records.items():
        sections.setdefault(record.machine, []).append(f"`{name}`")
    if len(sections) == 1:
        return list(sections)
    return [f"{', '.join(names)}: {machine}" for machine, names in sections.items()]


def _leads(record: Record) -> str:
    cells = [
        row[table.header.index("Lead")]
        for table in record.tables
        if "Lead" in table.header
        for row in table.rows
    ]
    leads = [float(cell.removesuffix("x")) for cell in cells if cell != "-"]
    if not leads:
        return "-"
    mean = statistics.geometric_mean(leads)
    return f"{figure(mean)}x ({figure(min(leads))} to {figure(max(leads))})"


def _summary(records: dict[str, Record]) -> str:
    # Not a Table, which would pad every line to the longest list of misses.
    lines = ["| Section | Lead | Targets met | Missed |", "|---|---|---|---|"]
    for name, record in records.items():
        missed = [f"{t.claim} {t.goal}: **{t.measured}**" for t in record.targets if not t.met]
        count = len(record.targets)
        met = f"{count - len(missed)} of {count}" if count else "-"
        lines.append(f"| `{name}` | {_leads(record)} | {met} | {'<br>'.join(missed)} |")
    return "\n".join(lines)


def _jobs(records: dict[str, Record]) -> str:
    rows = [
        [
            f"[{job.name}](examples/{job.example}.py)",
            f"{figure(job.usual_seconds * 1e3)} ms ({job.usual_way})",
            f"{figure(job.seconds * 1e3)} ms",
            f"{job.usual_seconds / job.seconds:.1f}x",
        ]
        for record in records.values()
        for job in record.jobs
    ]
    return Table("", ["Whole job, one thread", "Without", "With fastact", "Gain"], rows).markdown()


def write_pages(root: Path, records: dict[str, Record]) -> None:
    page, readme = root / "docs" / "performance.md", root / "README.md"
    _replace(page, "machine", *_machines(records))
    _replace(page, "summary", _summary(records))
    _replace(readme, "jobs", _jobs(records))
    headlines = [table for record in records.values() for table in record.headlines]
    _replace(readme, "headline", *(f"{t.markdown()}\n\n{LEGEND}: {t.title}." for t in headlines))


def publish(root: Path, section: str, record: Record, charts: list[Chart]) -> None:
    """Store one section's record under `root`, keep the others', and update the docs."""
    records = load(root) | {section: record}
    records = {name: records[name] for name in SECTIONS if name in records}
    save(root, records)
    write_pages(root, records)
    for chart in charts:
        from .charts import draw

        draw(chart, root / "docs" / "images" / f"{chart.name}.png")
