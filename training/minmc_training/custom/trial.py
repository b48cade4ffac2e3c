"""A few seconds' simulation that finds mistakes in a user's code, and settles how to label it."""

from collections.abc import Iterator

import torch
from msgspec.structs import replace
from torch import Tensor

from minmc_training import sampling
from minmc_training.custom import defaults
from minmc_training.custom.process import CustomProcess
from minmc_training.custom.product import CustomProduct, discounts
from minmc_training.fit import labels
from minmc_training.interfaces import Tensors
from minmc_training.problem import Problem
from minmc_training.recipes.schema import Contract, Recipe
from minmc_training.simulation.normals import Normals
from minmc_training.simulation.paths import EXTREMES, Paths
from minmc_training.spaces.general import TWIN_WEIGHT
from minmc_xl.errors import InputError

_BLOCKS, _SETS, _PATHS = 12, 13, 256
_REPEATS = 4
_CONTROL_MUST_LEAVE = 0.8
"""Of the labels' variance, to pay for itself."""
_OTHER_SPOTS = (2.0, 2.0**7, 2.0**20, 2.0**-8)
"""Wide enough to cross any level that is written into the code. Powers of 2 round nothing."""
_OTHER_FUTURES = (1.0, 0.5, 2.0)
"""Later fixings are swapped for another path's, times each of these, to cross any level."""
_BY_FIXING = ("spots", *EXTREMES, "state")
_IN_MONEY = ("spots", "highs", "lows", "spot")


def settled(problem: Problem, device: torch.device) -> Recipe:
    """The recipe with its control, twins and limits decided. A mistake is an `InputError`."""
    recipe, payoff = problem.recipe, problem.product
    noise = sampling.generator(recipe.seed, sampling.TRIAL)
    blocks = list(_blocks(problem))
    if not isinstance(payoff, CustomProduct):
        for inputs in blocks:
            for fixing in _paths(problem, inputs, noise, torch.device("cpu")).fixings():
                last = fixing.log_spot
            _check_spots(problem, inputs, last.exp())
        return recipe
    pays, present_values = False, []
    for inputs in blocks:
        paths = _paths(problem, inputs, noise, torch.device("cpu"))
        arguments = next(payoff.arguments(inputs, paths))
        _check_spots(problem, inputs, arguments["spots"])
        before = {name: value.clone() for name, value in arguments.items()}
        flows = payoff.flows(arguments).clone()
        _check_flows(payoff, inputs, arguments, before, flows)
        _check_foresight(payoff, arguments, flows)
        _check_scaling(recipe, payoff, arguments, flows)
        pays |= bool(flows.any())
        present_values.append((flows * discounts(inputs, arguments, len(flows))).sum(dim=0))
    if not pays:
        raise InputError(f"{recipe.payoff} paid nothing on any path; check it, and the ranges")
    if device.type != "cpu":
        on_device = {name: value.to(device) for name, value in blocks[0].items()}
        payoff.mean_cash_flows(on_device, _paths(problem, blocks[0], None, device))

    contract = recipe.contract or Contract()
    if contract.control is None:
        plain, controlled = (_noise(_with(recipe, control=on))[0] for on in (False, True))
        recipe = _with(recipe, control=controlled < _CONTROL_MUST_LEAVE * plain)
    if contract.twins is None:
        # Where the payoff jumps, the difference is so noisy that distinct contracts teach more.
        mean, difference = _noise(_with(recipe, twins=True))
        useful = bool(payoff.within_row) and TWIN_WEIGHT**2 * difference <= mean
        recipe = _with(recipe, twins=useful)
    size = float(torch.cat(present_values).double().std()) / (contract.notional or 1)
    return defaults.with_sized_limits(recipe, size)


def _blocks(problem: Problem) -> Iterator[Tensors]:
    """The first has the fewest fixings and the second the most, where indexing goes wrong."""
    recipe = problem.recipe
    span = recipe.ranges.get("fixings")
    ends = [replace(span, high=span.low), replace(span, low=span.high)] if span else []
    for index in range(_BLOCKS):
        drawn = problem
        if index < len(ends):
            drawn = Problem(replace(recipe, ranges=recipe.ranges | {"fixings": ends[index]}))
        random = sampling.generator(recipe.seed, sampling.TRIAL, index)
        sets = sampling.draw_sets(drawn, _SETS, random, training=True)
        yield sampling.add_contracts(problem, sets, 2, random, training=True)


def _paths(
    problem: Problem, inputs: Tensors, noise: torch.Generator | None, device: torch.device
) -> Paths:
    steps = int(problem.steps_needed(inputs, problem.recipe.simulation.resolution).max())
    on_device = {name: value.to(device) for name, value in inputs.items()}
    return problem.paths(inputs, on_device, steps, Normals(_PATHS, device, noise))


def _where(inputs: Tensors, wrong: Tensor) -> str:
    """The inputs of the first set that has a fault in `wrong`, which is (..., sets, paths)."""
    index = int(wrong.nonzero()[0, -2])
    return ", ".join(f"{name} {float(value[0, index]):.4g}" for name, value in inputs.items())


def _check_spots(problem: Problem, inputs: Tensors, spots: Tensor) -> None:
    name = problem.recipe.dynamics
    if (wrong := ~spots.isfinite()).any():
        raise InputError(f"{name} gave a NaN or infinite spot, at {_where(inputs, wrong)}")
    if isinstance(problem.process, CustomProcess):
        forward = ((inputs["rate"] - inputs["dividend"]) * inputs["expiry"]).exp()
        ratios = (spots[-1] / forward.T).mean(dim=0)
        # The paths are quasi-random, so their true error is well below this plain estimate.
        if abs(ratios.mean() - 1) > 2 * ratios.std() / _PATHS**0.5 + 2e-3:
            raise InputError(
                f"under {name} the spot's mean is {float(ratios.mean()):.3f} of the forward; "
                "the exponential of each change must have a mean of 1"
            )


def _check_flows(
    payoff: CustomProduct, inputs: Tensors, arguments: Tensors, before: Tensors, flows: Tensor
) -> None:
    name = payoff.function.name
    if (wrong := ~flows.isfinite()).any():
        raise InputError(f"{name} gave NaN or infinity, at {_where(inputs, wrong)}")
    for argument, value in arguments.items():
        if not torch.equal(value, before[argument]):
            raise InputError(f"{name} changes {argument} in place, which other contracts share")
    some = {key: value[..., 1:3, :5] for key, value in arguments.items()}
    if _differ(payoff.flows(some), flows[:, 1:3, :5]):
        raise InputError(
            f"{name} mixes paths, or is random; the fixings are on the first axis, as in "
            "spots.mean(dim=0)"
        )


def _check_foresight(payoff: CustomProduct, arguments: Tensors, flows: Tensor) -> None:
    """A cash flow may depend only on what is known when it is paid. Each path tests one date."""
    dates, sets, paths = flows.shape
    if dates == 1:
        return
    today = torch.arange(sets * paths).view(sets, paths) % (dates - 1)
    later = torch.arange(dates)[:, None, None] > today
    for factor in _OTHER_FUTURES:
        changed = dict(arguments)
        for name in arguments.keys() & _BY_FIXING:
            value = arguments[name]
            unknown = later[:, None] if name == "state" else later
            changed[name] = torch.where(unknown, factor * value.roll(1, dims=-1), value)
        if (moved := _apart(payoff.flows(changed), flows) & ~later).any():
            raise InputError(
                f"{payoff.function.name} looks ahead: what it pays on fixing "
                f"{int(moved.nonzero()[0, 0])} (from 0, of {dates}) depends on a later one; pay "
                "it on the last fixing that it depends on"
            )


def _check_scaling(
    recipe: Recipe, payoff: CustomProduct, arguments: Tensors, flows: Tensor
) -> None:
    """Training is at a spot of 1, so the payoff must mean the same at any other."""
    money = {*_IN_MONEY, *(name for name, term in recipe.terms.items() if term.unit == "money")}
    notional = recipe.contract and recipe.contract.notional

    def paid(factor: float, dtype: torch.dtype) -> Tensor:
        sizes = {key: factor if key in money else 1 for key in arguments}
        return payoff.flows({key: value.to(dtype) * sizes[key] for key, value in arguments.items()})

    for factor in _OTHER_SPOTS:
        unit = 1 if notional else factor
        if not _differ(paid(factor, torch.float32) / unit, flows):
            continue
        # A product of many spots may only have left the range of single precision.
        scaled, flows = paid(factor, torch.float64), paid(1, torch.float64)
        if not scaled.isfinite().all() or not _differ(scaled / unit, flows):
            continue
        if notional and not _differ(scaled / factor, flows):
            advice = "it is in money, so remove contract.notional"
        elif not notional and not _differ(scaled, flows):
            advice = "it is a share of a notional, so set contract.notional, say to 1"
        else:
            advice = 'every strike, barrier or other amount must be a term with unit = "money"'
        raise InputError(f"{recipe.payoff} does not scale with the spot as declared: {advice}")


def _differ(found: Tensor, wanted: Tensor) -> bool:
    """Rounding may put a very few paths on the other side of a level."""
    if found.shape != wanted.shape:
        return True
    return bool(_apart(found, wanted).any(dim=0).float().mean() > 1e-3)


def _apart(found: Tensor, wanted: Tensor) -> Tensor:
    return ~torch.isclose(found, wanted, rtol=1e-3, atol=1e-3 * float(wanted.abs().mean()) + 1e-30)


def _with(recipe: Recipe, **settings: bool) -> Recipe:
    return replace(recipe, contract=replace(recipe.contract or Contract(), **settings))


def _noise(recipe: Recipe) -> tuple[float, float]:
    """The variances of a pair of labels' mean and difference, among independent randomisations."""
    problem, noise = Problem(recipe), sampling.generator(recipe.seed, sampling.TRIAL, _BLOCKS)
    paths, resolution = min(recipe.simulation.paths, 1024), recipe.simulation.resolution
    total = torch.zeros(2, dtype=torch.float64)
    for inputs in _blocks(problem):
        repeats = torch.stack(
            [
                labels.simulate_prices(problem, inputs, paths, noise, resolution)
                for _ in range(_REPEATS)
            ]
        )
        total += torch.stack([repeats.mean(1), repeats[:, 0] - repeats[:, -1]]).var(1).sum(1)
    return float(total[0]), float(total[1])
