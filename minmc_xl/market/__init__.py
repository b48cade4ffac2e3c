"""An underlying's market: its spot, forward and discount curves, and vol surface."""

from minmc_xl.market.curves import Curves, ZeroCurve
from minmc_xl.market.market import Market

__all__ = ["Curves", "Market", "ZeroCurve"]
