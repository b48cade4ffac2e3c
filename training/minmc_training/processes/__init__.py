"""How the spot moves. A new model is one module and one line here."""

from minmc_training.interfaces import Process
from minmc_training.processes.bates import Bates
from minmc_training.processes.black_scholes import BlackScholes
from minmc_training.processes.heston import Heston
from minmc_training.processes.rough_bergomi import RoughBergomi

PROCESSES: dict[str, type[Process]] = {
    "black-scholes": BlackScholes,
    "heston": Heston,
    "bates": Bates,
    "rough-bergomi": RoughBergomi,
}
