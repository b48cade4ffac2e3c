"""What each column's label means. A label is understood, known to be a bystander, or refused."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from minmc_xl.errors import InputError
from minmc_xl.portfolio.columns import Column, Named
from minmc_xl.pricing import load
from minmc_xl.surrogate.store import bundled_files, model_files
from minmc_xl.tables import vocabulary

SIZE = "size"
"""The name of every label such as `notional`, which a sum may not pass over."""

_CHANGES_THE_PRICE = {*vocabulary.TERMS, "rebate", "borrow", "cash_dividend", "ex_date"}
_SETTINGS = vocabulary.SETTINGS.keys() - {"model"}
_GREEKS = vocabulary.keys("delta, gamma, vega")
_GREEK_OR_PARAMETER = {"theta": (0, 25), "rho": (-1, 1)}
_OTHER_PARAMETERS = {"kappa", "v0", "eta", "hurst"}


def ignored_labels(columns: Iterable[Column]) -> frozenset[str]:
    """The keys of the labels that are listed under `ignore`."""
    lists = (c.cells for c in columns if is_ignore(c.label))
    texts = [
        cell if isinstance(cell, str) else f"{cell}".removesuffix(".0") for cell in chain(*lists)
    ]
    parts = (part for text in texts for part in (text, *re.split("[,;\n]", text)))
    return frozenset(vocabulary.key(part.strip(" \"'")) for part in parts)


def is_ignore(label: str | int) -> bool:
    return isinstance(label, str) and vocabulary.name_of(label) == "ignore"


def name_columns(
    tables: Sequence[Sequence[Column]], own: frozenset[str], ignored: frozenset[str]
) -> list[list[Named]]:
    """Each table's columns that bear on a value. `own` holds the names of the models' inputs."""
    named: list[list[Named]] = [[] for _ in tables]
    unknown: list[tuple[list[Named], Column]] = []
    for table, found in zip(tables, named, strict=True):
        for column in table:
            if isinstance(label := column.label, int):
                continue
            meaning = vocabulary.meaning(label, own)
            name = meaning and meaning.name
            if ignored and vocabulary.key(label) in ignored:
                if meaning and name in _CHANGES_THE_PRICE:
                    found.append(Named(*meaning, column, ignored=True))
            elif meaning and (name in own or name not in _SETTINGS):
                found.append(Named(*meaning, column))
            elif vocabulary.is_size(label):
                found.append(Named(SIZE, None, column))
            elif not (meaning or vocabulary.is_bystander(label)):
                unknown.append((found, column))
    if unknown:
        inputs = users_inputs([str(column.label) for _, column in unknown])
        _refuse([str(c.label) for _, c in unknown if c.label not in inputs], own)
        for found, column in unknown:
            found.append(Named(inputs[str(column.label)], None, column))
    names = [each.name for each in chain(*named)]
    return [
        [_by_content(each, names, own) for each in found if not _is_greek(each, table, names, own)]
        for table, found in zip(tables, named, strict=True)
    ]


def _refuse(labels: Sequence[str], own: frozenset[str]) -> None:
    labels = list(dict.fromkeys(labels))
    if not labels:
        return
    listed = ",".join(re.sub(r'[,;"\s]+', " ", label[:80]).strip() for label in labels)
    if len(labels) > 1:
        raise InputError(
            f"{len(labels)} labels are unknown; rename any that is an input, "
            f'and ignore the rest: "{listed}"'
        )
    close = difflib.get_close_matches(vocabulary.key(labels[0]), [*own, "quantity"], 1, 0.7)
    hint = f"did you mean {close[0]}? Rename it" if close else "rename it"
    raise InputError(
        f"the label {labels[0][:60]!r} is unknown; {hint}, or if it changes no price, "
        f'ignore it: "{listed}"'
    )


def _is_greek(each: Named, table: Sequence[Column], names: list[str], own: frozenset[str]) -> bool:
    """Whether `Theta` or `Rho` is an export's own Greek, and not the model's parameter."""
    if each.name not in _GREEK_OR_PARAMETER or vocabulary.key(str(each.column.label)) != each.name:
        return False
    labels = [column.label for column in table if isinstance(column.label, str)]
    with_parameters = any(vocabulary.name_of(label) in _OTHER_PARAMETERS for label in labels)
    if each.name not in own:
        return not with_parameters
    if names.count(each.name) < 2:
        return False
    low, high = _GREEK_OR_PARAMETER[each.name]
    numbers = (cell for cell in each.column.cells if isinstance(cell, int | float))
    with_greeks = not _GREEKS.isdisjoint(map(vocabulary.key, labels))
    is_listed = with_greeks or any(vocabulary.name_of(label) == "strike" for label in labels)
    return (with_greeks and not with_parameters) or (
        is_listed and any(number < low or number > high for number in numbers)
    )


def _by_content(each: Named, names: list[str], own: frozenset[str]) -> Named:
    """Labels that desks use for several things: Type, Side, Position."""
    if each.name not in ("option_type", "side", "quantity"):
        return each
    label = vocabulary.key(str(each.column.label))
    if label == "type" and names.count("option_type") > 1 and _holds_other_words(each.column):
        return each._replace(name="product")
    if each.name == "side" and "side" not in own and _holds(each.column, ("call", "put")):
        return each._replace(name="product")
    if label == "position" and _holds(each.column, ("buy", "sell")):
        return each._replace(name="side")
    return each


def _words(column: Column) -> set[str]:
    return {cell for cell in set(column.cells) if isinstance(cell, str) and cell.strip()}


def _holds(column: Column, choices: tuple[str, ...]) -> bool:
    return any(vocabulary.choice_of(word, choices) for word in _words(column))


def _holds_other_words(column: Column) -> bool:
    return not all(vocabulary.choice_of(word, ("call", "put")) for word in _words(column))


def users_inputs(labels: Collection[str]) -> dict[str, str]:
    """For each of `labels` that is an input of a model in the user's folders, that input."""
    names: set[str] = set()
    for name in model_files().keys() - bundled_files().keys():
        try:
            names.update(load(name).inputs)
        except InputError:
            continue
    own = frozenset(names)
    return {label: found for label in labels if (found := vocabulary.name_of(label, own))}
