"""Option quotes as desks have them, from a file or a range, as clean implied vols."""

from minmc_xl.quotes.quotes import Dropped, Quotes
from minmc_xl.quotes.reader import from_cells, read_quotes
from minmc_xl.quotes.settings import SETTINGS, setting_name, settings_from_labels

__all__ = [
    "SETTINGS",
    "Dropped",
    "Quotes",
    "from_cells",
    "read_quotes",
    "setting_name",
    "settings_from_labels",
]
