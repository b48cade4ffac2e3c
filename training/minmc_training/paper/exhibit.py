"""One of the paper's tables or figures, and the numbers that the paper gives for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from minmc_training.paper.experiments import (
    EXACT,
    MONTE_CARLO,
    NETWORK,
    Experiment,
    Quartiles,
    Row,
)
from minmc_xl.reports import Picture

_MONTE_CARLO = Quartiles(0.2066, 0.1842, 0.2305)


@dataclass(frozen=True)
class Exhibit:
    title: str
    experiment: Experiment
    plot: Callable[["Exhibit", Sequence[Row]], Picture] | None
    """None for a table."""
    remark: str
    quartiles: Mapping[float, Quartiles] = field(default_factory=dict)
    """The paper's, by ridge."""
    best: Mapping[float, tuple[int, float | None]] = field(default_factory=dict)
    """By ridge, the paper's best M, and the median error there if it states one."""

    def published(self, row: Row) -> Quartiles | None:
        """What the paper has in this row's place."""
        kind, ridge = row.method
        if kind == MONTE_CARLO and self.quartiles:
            return _MONTE_CARLO
        return self.quartiles.get(ridge) if kind in (EXACT, NETWORK) and ridge is not None else None
