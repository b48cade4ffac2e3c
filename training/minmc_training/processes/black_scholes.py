"""Constant volatility."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Process, Step, Summary, Tensors
from minmc_training.simulation.simulator import Simulator
from minmc_xl.surrogate.card import Input


class BlackScholes(Process):
    inputs = (Input("vol", "Volatility, as a decimal", "volatility", "parameter", 0, 4.99),)
    conventions = ("dS/S = (rate - dividend) dt + vol dW.",)

    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary:
        variance = inputs["vol"] * inputs["vol"] * horizon
        zero = torch.zeros_like(variance)
        measures = {"total_variance": Measure(variance, "vol squared times the time")}
        return Summary(variance, variance.sqrt(), zero, zero, [], measures)

    def steps(self, simulator: Simulator) -> Iterator[Step]:
        for variance in (simulator.inputs["vol"] ** 2 * simulator.periods).float():
            yield Step(-0.5 * variance, variance)
