"""The files that evaluate.py writes: figures, tables, and the HTML page that shows them all."""

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure

from bandit_lab.reports import figures, tables
from bandit_lab.reports.comparison import Comparison
from bandit_lab.reports.escaping import lacking_in_pdflatex
from bandit_lab.reports.looks import Looks
from bandit_lab.reports.outputs import replacing_report
from bandit_lab.reports.results import Result, group
from bandit_lab.reports.rows import run_rows
from bandit_lab.reports.scorecard import ScoreCard
from bandit_lab.reports.selection import Selection
from bandit_lab.runs.records import file_name

FOR_PRINT = ("pdf", "svg")


def write_report(
    out: Path, results: list[Result], selections: list[Selection], missing: list[str]
) -> list[str]:
    """Write the files into `out` and return their names. `missing` describes the runs left out."""
    with replacing_report(out) as draft, matplotlib.rc_context(figures.STYLE):
        card = ScoreCard(results)
        tasks = {result.task for result in card.other}
        compared = [selection for selection in selections if selection.reported.task in tasks]
        _write_tables(draft, results, selections, card)
        if compared:
            _write_comparison(draft, Comparison(compared))
        page = _template().render(
            title=out.resolve().name,
            results=tables.result_table(results),
            selection=tables.selection_table(selections),
            card=card.table(),
            text=tables.TEXT,
            missing=missing,
            **_write_figures(draft, card, compared),
        )
        (draft / "report.html").write_text(page, encoding="utf-8")
        return sorted(file.name for file in draft.iterdir())


def _write_tables(
    folder: Path, results: list[Result], selections: list[Selection], card: ScoreCard
) -> None:
    tables.write_csv(folder / "results.csv", [result.summary() for result in results])
    tables.write_csv(folder / "runs.csv", run_rows(results))
    if tables.selection_table(selections):
        tables.write_csv(folder / "selection.csv", list(map(tables.selection_summary, selections)))
    if card.lines:
        (folder / "scorecard.md").write_text(tables.as_markdown(card.table()), encoding="utf-8")


def _write_comparison(folder: Path, comparison: Comparison) -> None:
    (folder / "comparison.md").write_text(comparison.as_markdown(), encoding="utf-8")
    (folder / "comparison.tex").write_text(source := comparison.as_latex(), encoding="utf-8")
    if lacking := lacking_in_pdflatex(source):
        warnings.warn(
            f"comparison.tex has {', '.join(map(repr, lacking))}, which plain pdfLaTeX lacks; "
            "use --rename, or XeLaTeX or LuaLaTeX with a font that has them",
            stacklevel=1,
        )


def _write_figures(folder: Path, card: ScoreCard, compared: list[Selection]) -> dict[str, Any]:
    """Returns the PNGs that the page shows."""
    shown: dict[str, Any] = {}
    if card.lines:
        shown["card_figure"] = _save(card.figure(), folder, "scorecard")
        (folder / "scorecard.png").write_bytes(shown["card_figure"])
    if not (known := [result for result in card.other if not np.isnan(result.regrets).any()]):
        return shown
    looks = Looks(known)
    shown["curves"] = _save(figures.regret_curves(compared, looks), folder, "regret")
    (folder / "regret.png").write_bytes(shown["curves"])
    tasks = group(compared, lambda selection: selection.reported.task)
    for number, members in enumerate(tasks.values() if len(tasks) > 1 else (), start=1):
        _save(figures.regret_curves(members, looks), folder, f"regret-{number}")
    if figure := figures.setting_curves(known, looks):
        shown["settings"] = _save(figure, folder, "settings")
    shown["time"] = _save(figures.regret_against_time(known, looks), folder, "time")
    shown["sensitivities"] = {
        key: _save(figure, folder, f"sensitivity-{key}")
        for key, figure in figures.sensitivities(known, looks)
    }
    return shown


def _save(figure: Figure, folder: Path, name: str) -> bytes:
    """Write the figure for print, and return it as a PNG."""
    figure.savefig(png := io.BytesIO(), format="png", dpi=170)
    figure.set_layout_engine(None)  # Laying it out again would double the time.
    for suffix in FOR_PRINT:
        figure.savefig(folder / file_name(f"{name}.{suffix}"))
    return png.getvalue()


def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("bandit_lab", "reports")
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return templates.get_template("report.html")
