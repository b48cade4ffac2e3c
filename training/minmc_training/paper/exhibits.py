"""The paper's tables and figures: the experiment behind each, and the numbers that it reports."""

from minmc_training.paper import plots
from minmc_training.paper.exhibit import Exhibit
from minmc_training.paper.experiments import (
    Experiment,
    Quartiles,
)
from minmc_training.paper.studies import ON_UNIT_INTERVAL, ON_VOL, heston
from minmc_training.regression import H1, FeatureMap

_TABLE_1 = {
    0.05: Quartiles(0.9068, 0.7310, 1.1554),
    0.01: Quartiles(0.1173, 0.0876, 0.1700),
    0.001: Quartiles(0.0404, 0.0204, 0.0826),
    0.0: Quartiles(0.0385, 0.0183, 0.0828),
}
_TABLE_2 = {
    1.0: Quartiles(0.1697, 0.1453, 0.2045),
    0.05: Quartiles(0.0381, 0.0171, 0.0858),
    0.01: Quartiles(0.0369, 0.0123, 0.0924),
    0.001: Quartiles(0.0371, 0.0120, 0.0927),
    0.0: Quartiles(0.0370, 0.0118, 0.0927),
}


def _in_h1(
    name: str, draws: list[int], averagings: list[int], ridges: list[float], quick: int | None
) -> Experiment:
    return Experiment(name, [ON_UNIT_INTERVAL], draws, averagings, ridges, H1(), "h1", quick)


def _on_features(
    name: str, draws: int, averagings: list[int], ridges: list[float], quick: int
) -> Experiment:
    return Experiment(name, [ON_VOL], [draws], averagings, ridges, FeatureMap(), "weights", quick)


_HESTON = [heston(parameters, months) for parameters in (2, 3) for months in (1, 12)]


def _on_heston(name: str, draws: int, quick: int) -> Experiment:
    averagings = [1, 5, 10, 50, 100, 500]
    return Experiment(name, _HESTON, [draws], averagings, [0.001], None, "weights", quick)


_AVERAGINGS = [1, 5, 10, 30, 60, 80, 100, 125, 250, 1000]
_FIRST = _in_h1("Table 1", [100_000], [1], list(_TABLE_1), 200)
_SECOND = _on_features("Table 2", 100_000, [1], list(_TABLE_2), 200)
_UNSTATED = "The paper's text gives no errors for it, and neither its maturities nor all its M."

EXHIBITS = {
    "figure-1": Exhibit(
        "Black-Scholes prices for several ridges, from one sample",
        _in_h1("Figure 1", [12_000, 120_000], [1], [0.1, 0.01, 0.001, 0.0], None),
        plots.curves,
        "The paper finds prices clearly too low at ridge 0.1, and next to no difference between "
        "0.001 and 0. Its text names only the larger N.",
    ),
    "table-1": Exhibit(
        "Black-Scholes in the space of Example 2.6, N = 100,000",
        _FIRST,
        None,
        "At ridge 0 the exact minimiser passes through every noisy payoff. The paper's row is for "
        "a network, which is too stiff to do that.",
        _TABLE_1,
    ),
    "figure-2": Exhibit("The errors behind Table 1", _FIRST, plots.boxes, "", _TABLE_1),
    "figure-3": Exhibit(
        "Pre-averaging in the space of Example 2.6, M N = 120,000",
        _in_h1("Figure 3", [120_000], _AVERAGINGS, [0.01, 0.001], 50),
        plots.by_averaging,
        "A larger M also means fewer steps in 50 epochs, which changes the network and leaves the "
        "exact minimiser alone. A network that beats the exact minimiser has not reached it.",
        best={0.01: (100, 0.0371), 0.001: (80, 0.0097)},
    ),
    "table-2": Exhibit(
        "Black-Scholes with a feature map, N = 100,000",
        _SECOND,
        None,
        "The exact rows take Example 2.9 literally, with a standard normal R. The paper states "
        "neither R nor its network's penalty, so these rows need not match; none is tuned to.",
        _TABLE_2,
    ),
    "figure-4": Exhibit("The errors behind Table 2", _SECOND, plots.boxes, "", _TABLE_2),
    "figure-5": Exhibit(
        "Pre-averaging with a feature map, M N = 120,000",
        _on_features("Figure 5", 120_000, _AVERAGINGS, [0.5, 0.01], 50),
        plots.by_averaging,
        "The ridges are those in the paper's text; its caption names others.",
        best={0.5: (10, 0.0535), 0.01: (30, 0.0095)},
    ),
    "figure-6": Exhibit(
        "The one-month Heston call over kappa and theta, from 600,000 payoffs",
        Experiment("Figure 6", _HESTON[:1], [600_000], [1, 50], [0.001], None, "weights"),
        plots.heat_maps,
        "The paper shows a network with M = 1. Where that does not fit the time, M is 50.",
    ),
    "figure-7": Exhibit(
        "Pre-averaging under Heston, M N = 120,000",
        _on_heston("Figure 7", 120_000, 10),
        plots.by_averaging,
        _UNSTATED,
        best={0.001: (5, None)},
    ),
    "figure-8": Exhibit(
        "Pre-averaging under Heston, M N = 600,000",
        _on_heston("Figure 8", 600_000, 3),
        plots.by_averaging,
        _UNSTATED,
        best={0.001: (50, None)},
    ),
}
