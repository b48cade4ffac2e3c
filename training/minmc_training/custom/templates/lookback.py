"""A floating-strike lookback put, monitored continuously."""

import torch
from torch import Tensor


def payoff(spots: Tensor, highs: Tensor, past_high: Tensor) -> Tensor:
    """What is paid at expiry. `highs[i]` is the highest spot in the period up to fixing i."""
    return torch.maximum(highs.amax(dim=0), past_high) - spots[-1]
