"""Trades under several models, joined to their markets and summed. It knows no cells."""

from minmc_xl.portfolio.blotter import Blotter, Part
from minmc_xl.portfolio.markets import MarketData
from minmc_xl.portfolio.valuation import Valuation

__all__ = ["Blotter", "MarketData", "Part", "Valuation"]
