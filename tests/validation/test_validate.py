import json
import re

import markupsafe
import msgspec
import numpy as np
import onnx
import pytest
from scipy.special import ndtr
from scipy.stats import kstest

import minmc_xl
from minmc_training import export, recipes
from minmc_training.validation import figures, render_report, store, strikes, truth_for, validate
from minmc_xl.cli import main
from minmc_xl.errors import InputError
from minmc_xl.reference import base, find
from tests.reference.rows import HESTON, SPX, columns
from tests.validation.stand_ins import black_scholes, stand_in


def run(model, count=500):
    return validate(model, truth_for(recipes.from_table(model.card.recipe), count, 3), searched=0)


def test_an_exact_model_shows_no_error():
    errors = run(black_scholes()).errors
    assert errors.pop("share_covered") == errors.pop("share_checked") == 1
    assert errors.pop("iv_reference_p99_bp") < 0.01
    assert {"iv_max_bp", "gamma_p99", "vega_p99", "calendar_violations"} < set(errors)
    assert max(errors.values()) < 1e-4


def test_planted_errors_are_measured():
    errors = run(black_scholes(lambda columns: -2e-4)).errors
    for statistic in ("median", "rms", "p99", "max", "bias"):
        assert errors[f"iv_{statistic}_bp"] == pytest.approx(2, rel=1e-3)
    assert run(black_scholes(gamma_factor=1.03)).errors["gamma_p99"] == pytest.approx(0.03, rel=0.2)


def test_refused_points_count_against_coverage_and_not_as_errors():
    model = black_scholes(lambda columns: np.where(columns["option_type"], np.nan, 0))
    errors = run(model).errors
    assert errors["share_covered"] == pytest.approx(0.5, abs=0.07)
    assert errors["iv_max_bp"] < 1e-4


def test_a_model_that_answers_nothing_fails_and_still_has_a_report():
    model = black_scholes(lambda columns: np.nan, limits={"iv_max_bp": 1})
    result = run(model)
    assert not result.passed
    assert "not measured" in render_report(result, model)


@pytest.mark.parametrize(
    ("kind", "wiggle"),
    [
        ("butterfly", lambda c: np.log(c["strike"] / c["spot"]) / strikes.deviation(c)),
        ("calendar", lambda c: np.log(c["expiry"])),
    ],
)
def test_arbitrage_is_found(kind, wiggle):
    model = black_scholes(lambda columns: 0.05 * columns["vol"] * np.sin(30 * wiggle(columns)))
    assert run(model).errors[f"{kind}_violations"] > 0.2


@pytest.mark.parametrize(
    ("limits", "passed"),
    [
        ({"iv_max_bp": 2.1, "share_covered": 0.9}, True),
        ({"iv_max_bp": 1.9}, False),
        ({"iv_bias_bp": 1.9}, False),
        ({"share_covered": 1.1}, False),
        ({"iv_maximum": 100}, False),
        ({"delta_near_barrier_p99": 100}, False),
        ({}, False),
    ],
)
def test_verdict(limits, passed):
    model = black_scholes(lambda columns: -2e-4, limits=limits)
    assert run(model, 50).passed is passed


def test_points_that_the_reference_cannot_price_fail_the_model():
    (_, checked) = figures.outcomes({"iv_max_bp": 0, "share_checked": 0.9}, {"iv_max_bp": 1})
    assert not checked.met


def test_an_unknown_reference_is_refused():
    with pytest.raises(InputError, match="names no reference"):
        truth_for(msgspec.structs.replace(recipes.load("heston"), reference="sabr"), 50, 3)


def test_strikes_are_uniform_over_the_stated_range():
    points = columns(HESTON, **SPX, spot=np.full(1500, 100))
    heston = find("heston")
    points = strikes.by_rejection(points, heston.exact, np.random.default_rng(0))
    logs = np.log(points["strike"] / base.forward(points))
    total_vol = strikes.vols(points, heston.exact(points))
    deltas = ndtr(total_vol / 2 - logs / total_vol)
    assert 0.01 <= deltas.min() < 0.011
    assert 0.989 < deltas.max() <= 0.99
    assert kstest(logs, "uniform", (logs.min(), np.ptp(logs))).pvalue > 0.01

    piloted = strikes.by_pilot(base.take(points, [0]), heston.exact, np.random.default_rng(0), 1500)
    ends = np.quantile(np.log(piloted["strike"] / base.forward(piloted)), [0, 1])
    assert ends == pytest.approx([logs.min(), logs.max()], abs=0.01)


def test_barrier_errors_allow_for_the_reference_and_set_the_barrier_apart():
    card = stand_in("heston-barrier", None).card
    truth = store.stored_for(card.recipe)
    row_of = {vol: row for row, vol in enumerate(truth.points["v0"])}

    def answer(columns):
        values = [part[[row_of[vol] for vol in columns["v0"]]] for part in truth.values]
        near = abs(np.log(columns["barrier"] / columns["spot"])) < 0.1 * strikes.deviation(columns)
        price = values[0] + 2 * values[1] + 3e-4 * columns["spot"]
        others = dict.fromkeys(("gamma", "vega", "theta"), 0 * price)
        return {"price": price, "delta": values[2] + np.where(near, 0.5, 0.001), **others}

    small = card.recipe | {"validation": card.recipe["validation"] | {"points": 10}}
    model = stand_in("heston-barrier", answer, limits={"price_excess_max_bp": 3.01}, recipe=small)
    result = run(model)
    assert result.passed
    assert result.errors["price_excess_rms_bp"] == pytest.approx(3)
    assert result.errors["price_max_bp"] > 3.01
    assert result.errors["delta_p99"] == pytest.approx(0.001)
    assert result.errors["delta_near_barrier_p99"] == pytest.approx(0.5)
    report = render_report(result, model)
    assert "Near the barrier" in report
    assert truth.origin in report
    assert "on three grids" in truth.method
    assert markupsafe.escape(truth.method) in report


def test_report_stands_alone_and_keeps_text_as_text():
    model = black_scholes(description="<script>x</script>", limits={"<b>": 1, "iv_rms_bp": 1})
    report = render_report(run(model, 100), model)
    assert model.sha256 in report
    assert "<script" not in report
    assert "&lt;b&gt;" in report
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', report)} == {"data:"}


@pytest.mark.parametrize(("limit", "status"), [(5.0, 0), (1e-9, 1)])
def test_command_validates_a_file(tmp_path, capsys, limit, status):

    bundled = minmc_xl.load("black-scholes")
    card = msgspec.structs.replace(bundled.card, limits={"price_max_bp": limit})
    path, report = tmp_path / "mine.onnx", tmp_path / "report.html"
    path.write_bytes(export.with_card(onnx.load(bundled.path), card))
    words = [
        "validate",
        str(path),
        "--points",
        "200",
        "--seed",
        "5",
        "--out",
        str(report),
        "--json",
    ]
    assert main(words) == status
    summary = json.loads(capsys.readouterr().out)
    assert (summary["passed"], summary["points"], summary["seed"]) == (not status, 200, 5)
    assert 0 < summary["errors"]["price_max_bp"] < 5
    worst = summary["search"]["worst"]["price_worst_bp"]
    error = 100 * abs(minmc_xl.load(path).price(**worst["inputs"]) - worst["reference"])
    assert error == pytest.approx(summary["errors"]["price_worst_bp"], rel=0.01)
    assert error > summary["errors"]["price_max_bp"]
    assert (summary["search"]["points"], summary["search"]["seed"]) == (4000, 5)
    assert "price_worst_bp" in summary["unlimited"]
    assert minmc_xl.load(path).sha256 in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words",
    [
        ["nothing"],
        ["heston", "--points", "0"],
        ["heston", "--out", "heston.onnx"],
        ["heston", "--search", "-5"],
        ["heston", "--search", "2000000"],
    ],
)
def test_command_refuses_bad_input_in_one_line(words, capsys):
    assert main(["validate", *words]) == 2
    assert capsys.readouterr().err.count("\n") == 1
