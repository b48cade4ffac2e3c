"""What a GPU would do, as far as a CPU can show it."""

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch._dynamo.testing import CompileCounter

from minmc_training import distributed, recipes, sampling
from minmc_training.fit import fitter, labels
from minmc_training.fit.plan import Cut, Plan
from minmc_training.problem import Problem
from minmc_training.simulation import simulator
from minmc_training.simulation.normals import Normals
from tests.training.pairs import ALL_PROCESSES, recipe_for
from tests.training.test_contract import CALL, MARKET, SKEWED, TERMS, tensors
from tests.training.test_fitting import Curve

CPU = torch.device("cpu")


@pytest.mark.parametrize("gigabytes", [8, 24, 80])
@pytest.mark.parametrize("variant", [None, "quick"])
@pytest.mark.parametrize("name", recipes.bundled())
def test_a_gpu_has_the_blocks_and_shared_inputs_of_one_core(name, variant, gigabytes):
    problem = Problem(recipes.load(name, variant))
    settings = problem.recipe.simulation
    cuts = Cut.for_cpu(problem, settings, 1), Cut.for_gpu(problem, settings, gigabytes << 30)
    core, gpu = (Plan(settings, sampling.TRAINING, CPU, False, cut) for cut in cuts)
    assert gpu.cut.block_sets == core.cut.block_sets
    assert settings.sets <= gpu.groups * gpu.group_sets < 1.1 * settings.sets
    if problem.shared:
        assert (gpu.groups, gpu.group_sets) == (core.groups, core.group_sets)
    if not variant and gigabytes > 8 and name != "black-scholes":
        assert gpu.batch_sets * settings.paths >= 2**19


@pytest.mark.parametrize("product", ["european", "asian", "barrier"])
@pytest.mark.parametrize("process", ALL_PROCESSES)
def test_the_blocks_of_a_batch_are_as_good_as_separate_runs(process, product, tmp_path):
    """One trade in every set: labels are equal within a block, and independent between blocks."""
    problem, blocks = Problem(recipe_for(tmp_path, process, product)), 48
    trade = tensors(SKEWED[process] | MARKET | TERMS[product] | {"expiry": 0.05})
    noise = sampling.generator(8)

    def batch(blocks):
        inputs = {name: value.expand(1, 2 * blocks) for name, value in trade.items()}
        normals = Normals(128, CPU, noise, problem.product.widths, blocks)
        found = problem.product.mean_cash_flows(inputs, problem.paths(inputs, inputs, 8, normals))
        return found.reshape(-1, blocks, 2)[0].double().numpy()

    together, apart = batch(blocks), np.concatenate([batch(1) for _ in range(blocks)])
    assert together[:, 0] == pytest.approx(together[:, 1], rel=1e-4)
    assert together.std() == pytest.approx(apart.std(), rel=0.6, abs=1e-7)
    assert together.mean() == pytest.approx(apart.mean(), abs=apart.std() + 1e-7)


def test_kernels_compile_whole_for_many_shapes_of_block(monkeypatch):
    counter, compile_itself = CompileCounter(), torch.compile

    def counted(function, **settings):
        return compile_itself(function, backend=counter, fullgraph=True, **settings)

    monkeypatch.setattr(torch, "compile", counted)
    monkeypatch.setattr(simulator, "_compiled", simulator.cache(simulator._compiled.__wrapped__))
    problem = Problem(recipes.load("black-scholes"))
    trade = tensors(SKEWED["black-scholes"] | MARKET | CALL)
    for paths in range(8, 20):
        eager, compiled = (
            labels.simulate_prices(problem, trade, paths, sampling.generator(1), compiled=flag)
            for flag in (False, True)
        )
        assert float(compiled) == pytest.approx(float(eager), rel=1e-5)
    assert counter.frame_count == 2 * 12


@pytest.mark.parametrize("failures", [1, 2])
def test_a_failed_capture_falls_back_and_leaves_the_fit_as_it_was(failures, monkeypatch, recwarn):
    x, attempts = torch.linspace(0, 6, 100)[None], []

    def captured(step, device):
        step()
        attempts.append(step)
        if len(attempts) <= failures:
            raise RuntimeError("operation not permitted when stream is capturing")
        return step

    monkeypatch.setattr(fitter, "_captured", captured)
    monkeypatch.setattr(torch, "compile", lambda loss, **_: lambda rows: loss(rows))
    fit = fitter.Fitter(Curve(x), {"x": x, labels.LABELS: x.sin()}, recipes.Fit(9, 8), 1, True)
    before = {name: value.clone() for name, value in fit.state.items()}
    step = fit._captured_or_plain()
    assert len(attempts) == 2
    assert all(torch.equal(fit.state[name], value) for name, value in before.items())
    assert len([one for one in recwarn if "CUDA graph" in str(one.message)]) == failures - 1
    step()
    assert fit.state["loss"] > 0


@pytest.mark.parametrize(("has_nccl", "wanted"), [(True, "nccl cuda:1"), (False, "gloo cpu")])
def test_gpus_talk_through_gloo_where_torch_has_no_nccl(has_nccl, wanted, monkeypatch):
    backends = []
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setattr(dist, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(dist, "init_process_group", lambda name, **_: backends.append(name))
    for name in ("get_rank", "get_world_size", "destroy_process_group"):
        monkeypatch.setattr(dist, name, lambda: 2)
    with distributed.process_group(torch.device("cuda:1")) as team:
        assert f"{backends[0]} {team.device}" == wanted
