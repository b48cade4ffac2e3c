"""Our rows beside the paper's: as sections of a page, and as plain records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minmc_training.paper.exhibit import Exhibit
from minmc_training.paper.experiments import (
    EXACT,
    MONTE_CARLO,
    NETWORK,
    OURS,
    OURS_RAW,
    PAPER_REPEATS,
    Row,
)
from minmc_xl.reports import Facts, Notes, Picture, Section, Table, Verdict, write_report

_FEW = 20
"""A median of fewer repeats than this is given no verdict."""
_INTRODUCTION = Section(
    "",
    [
        "Every error is the mean squared difference from QuantLib's price of a call with spot and "
        "strike 100, over the paper's grid of parameters. Where the paper is silent we take no "
        "rate, two years for Black-Scholes, and v0 = theta for Heston.",
        Facts(
            {
                MONTE_CARLO: "A separate simulation at each point of the grid.",
                EXACT: "The exact minimiser in the paper's space, at the ridge in its name.",
                NETWORK: "The paper's network. Its penalty is Example 2.6's norm up to Figure 3, "
                "and the mean squared weight from Table 2 on.",
                OURS_RAW: "Our default space and ridge, on the very samples that those two get.",
                OURS: "Our defaults throughout, Sobol points included, on no more draws.",
            }
        ),
    ],
)


def records(exhibit: Exhibit, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """What `--json` prints."""
    return [
        {
            "method": row.method.name,
            **row.quartiles._asdict(),
            "repeats": len(row.errors),
            "ridge": row.method.ridge,
            "study": row.setting.study.name,
            "draws": row.setting.draws,
            "averaging": row.setting.averaging,
            "paper": paper._asdict() if (paper := exhibit.published(row)) else None,
        }
        for row in rows
    ]


def section(name: str, exhibit: Exhibit, rows: Sequence[Row]) -> Section:
    blocks: list[str | Table | Notes | Picture] = [
        exhibit.plot(exhibit, rows) if exhibit.plot else _beside_paper(exhibit, rows)
    ]
    if not exhibit.quartiles:
        if exhibit.best:
            blocks.append(_best_averaging(exhibit, rows))
        blocks.append(_every_row(rows))
    if remark := exhibit.remark:
        blocks.append(Notes([remark, _repeats(exhibit, rows)]))
    return Section(f"{name.replace('-', ' ').capitalize()}. {exhibit.title}", blocks)


def write(path: Path, sections: Sequence[Section], seed: int) -> None:
    subtitle = f"Detering, Eisenberg and Hufnagel (September 2025), reproduced with seed {seed}"
    write_report(path, "Monte Carlo on a single sample", subtitle, [_INTRODUCTION, *sections])


def _beside_paper(exhibit: Exhibit, rows: Sequence[Row]) -> Table:
    best = min(quartiles.median for quartiles in exhibit.quartiles.values())
    lines = []
    for row in rows:
        median, paper = row.quartiles.median, exhibit.published(row)
        verdict: Verdict | str = "too few repeats"
        if len(row.errors) >= _FEW and paper:
            inside = paper.q25 <= median <= paper.q75
            verdict = Verdict(inside, "in quartiles" if inside else "outside")
        elif len(row.errors) >= _FEW:
            verdict = Verdict(median < best, f"its best ÷ {best / median:,.0f}")
        theirs = paper or (None, None, None)
        lines.append([row.method.name, len(row.errors), *row.quartiles, *theirs, verdict])
    ours, papers = ("median", "25%", "75%"), ("paper", "its 25%", "its 75%")
    header = ["method", "repeats", *ours, *papers, "our median"]
    return Table(header, lines, dict.fromkeys(ours, ".3g") | dict.fromkeys(papers, ".4f"))


def _best_averaging(exhibit: Exhibit, rows: Sequence[Row]) -> Table:
    lines = []
    for study in exhibit.experiment.studies:
        own = [row for row in rows if row.setting.study is study]
        for method in dict.fromkeys(row.method for row in own):
            tried = [row for row in own if row.method == method]
            best = min(tried, key=lambda row: row.quartiles.median)
            single = next((r.quartiles.median for r in tried if r.setting.averaging == 1), None)
            paper = exhibit.best[method.ridge or 0] if method.kind == NETWORK else (None, None)
            ours = (single, best.setting.averaging, best.quartiles.median, len(best.errors))
            lines.append([study.name, method.name, *ours, *paper])
    header = ["study", "method", "at M = 1", "best M", "median", "repeats"]
    formats = dict.fromkeys(("at M = 1", "median"), ".3g")
    return Table([*header, "paper's M", "paper's median"], lines, formats)


def _every_row(rows: Sequence[Row]) -> Table:
    header = ["study", "draws", "M", "method", "repeats", "median", "25%", "75%"]
    lines = [
        [row.setting.study.name, *row.setting[1:], row.method.name, len(row.errors), *row.quartiles]
        for row in rows
    ]
    return Table(header, lines, dict.fromkeys(header[-3:], ".3g"), "Every error", folded=True)


def _repeats(exhibit: Exhibit, rows: Sequence[Row]) -> str:
    trained = {row.setting: len(row.errors) for row in rows if row.method.kind == NETWORK}
    left_out = {row.setting for row in rows if row.setting.averaging} - trained.keys()
    counts = sorted(set(trained.values()))
    if not counts:
        networks = "none fitted the time allowed"
    else:
        networks = f"{counts[0]}" + (f" to {counts[-1]}" if len(counts) > 1 else "")
        if left_out:
            least = min(setting.draws // (setting.averaging or 1) for setting in left_out)
            networks += f", and none for N of {least:,} or more, for want of time"
    paper = PAPER_REPEATS if exhibit.experiment.quick_repeats else 1
    return f"Repeats: the paper {paper}; ours {len(rows[0].errors)}; networks {networks}."
