"""A cliquet: a strip of calls, each struck on the fixing before."""

import torch
from torch import Tensor


def payoff(spots: Tensor, last_fixing: Tensor, moneyness: Tensor) -> Tensor:
    """What is paid on each fixing. `spots[i]` is the spot on fixing i."""
    before = torch.cat([last_fixing.expand_as(spots[:1]), spots[:-1]])
    return (spots - moneyness * before).clamp(min=0)
