"""The files that evaluate.py writes: the regret figure, the CSV tables and the HTML report."""

import base64
import io
import tempfile
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bandit_lab.reports import figures, tables
from bandit_lab.reports.results import Result
from bandit_lab.reports.scorecard import ScoreCard
from bandit_lab.reports.selection import Selection


def write_report(
    out: Path, results: list[Result], selections: list[Selection], missing: list[str]
) -> list[Path]:
    """Write the files into `out` and return them. `missing` describes the runs left out."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as draft, matplotlib.rc_context(figures.STYLE):
        _write(Path(draft), out.resolve().name, results, selections, missing)
        return [file.replace(out / file.name) for file in sorted(Path(draft).iterdir())]


def _write(
    folder: Path, title: str, results: list[Result], selections: list[Selection], missing: list[str]
) -> None:
    tables.write_csv(folder / "results.csv", [result.summary() for result in results])
    if selection_table := tables.selection_table(selections):
        tables.write_csv(folder / "selection.csv", list(map(tables.selection_summary, selections)))

    pictures: dict[str, Any] = {}
    if (card := ScoreCard(results)).lines:
        pictures["card_figure"] = _png(card.figure())
        (folder / "scorecard.png").write_bytes(pictures["card_figure"])
        (folder / "scorecard.md").write_text(tables.as_markdown(card.table()), encoding="utf-8")
    if known := [result for result in card.other if not np.isnan(result.regrets).any()]:
        curves = _png(figures.regret_curves(known))
        (folder / "regret.png").write_bytes(curves)
        pictures |= {
            "curves": curves,
            "time": _png(figures.regret_against_time(known)),
            "sensitivities": {key: _png(figure) for key, figure in figures.sensitivities(known)},
        }

    loader = jinja2.PackageLoader("bandit_lab", "reports")
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.filters["base64"] = lambda png: base64.b64encode(png).decode()
    page = templates.get_template("report.html").render(
        title=title,
        results=tables.result_table(results),
        selection=selection_table,
        card=card.table(),
        text=tables.TEXT,
        missing=missing,
        **pictures,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return buffer.getvalue()
