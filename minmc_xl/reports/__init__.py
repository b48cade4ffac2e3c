"""Self-contained HTML reports: a list of sections in, one page with no outside links out."""

from minmc_xl.reports.figures import COLOURS, Picture, new_figure, picture
from minmc_xl.reports.page import (
    Facts,
    Notes,
    Section,
    Table,
    Verdict,
    render,
    save_report,
    write_report,
)

__all__ = [
    "COLOURS",
    "Facts",
    "Notes",
    "Picture",
    "Section",
    "Table",
    "Verdict",
    "new_figure",
    "picture",
    "render",
    "save_report",
    "write_report",
]
