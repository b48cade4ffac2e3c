"""An autocallable note with a fixed coupon and a knock-in put."""

import torch
from torch import Tensor


def payoff(
    spots: Tensor, initial: Tensor, coupon: Tensor, autocall: Tensor, knock_in: Tensor
) -> Tensor:
    """What is paid on each fixing, for a notional of 1. `spots[i]` is the spot on fixing i."""
    performance = spots / initial
    alive, flows = torch.ones_like(performance[0]), []
    for level in performance[:-1]:
        called = alive * (level >= autocall)
        flows.append(alive * coupon + called)
        alive = alive - called
    redemption = torch.where(performance[-1] < knock_in, performance[-1], 1.0)
    return torch.stack([*flows, alive * (coupon + redemption)])
