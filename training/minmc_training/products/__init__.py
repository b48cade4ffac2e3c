"""Contracts: their dates, what they observe, and their cash flows.

A new one is one module and one line here.
"""

from minmc_training.interfaces import Product
from minmc_training.products.asian import Asian
from minmc_training.products.barrier import Barrier
from minmc_training.products.european import European, PlainEuropean
from minmc_training.products.forward_start import ForwardStart

PRODUCTS: dict[str, type[Product]] = {
    "european": European,
    "plain-european": PlainEuropean,
    "asian": Asian,
    "barrier": Barrier,
    "forward-start": ForwardStart,
}
