"""From checked inputs to prices, implied vols and Greeks."""

from minmc_xl.pricing.book import Book
from minmc_xl.pricing.loading import load, models, open_model
from minmc_xl.pricing.model import Model
from minmc_xl.pricing.result import NETWORK, Result

__all__ = ["NETWORK", "Book", "Model", "Result", "load", "models", "open_model"]
