"""The algebraic laws, with POT and pyRiemann as independent oracles."""

import logging

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pyriemann.geometry import mean as riemann
from torch.testing import assert_close

from ot_style.core.transport import means
from ot_style.core.transport.gaussian import Gaussian, measure, w2_squared
from ot_style.core.transport.linalg import sqrtm
from ot_style.core.transport.maps import METHODS, fit_map
from ot_style.core.transport.means import METRICS, frechet_mean

CLOSE = {"atol": 2e-4, "rtol": 2e-4}


def gaussian(seed, channels, rank=None):
    generator = torch.Generator().manual_seed(seed)
    factor = torch.randn(1, channels, rank or 2 * channels, generator=generator).double()
    return Gaussian(
        torch.randn(1, channels, generator=generator).double(),
        factor @ factor.mT / channels + (rank is None) * 0.05 * torch.eye(channels),
    )


@st.composite
def gaussians(draw, count):
    channels = draw(st.integers(1, 12))
    return [gaussian(draw(st.integers(0, 10**6)), channels) for _ in range(count)]


def shares(count):
    return st.lists(st.floats(0.05, 1), min_size=count, max_size=count).map(
        lambda w: torch.tensor([w], dtype=torch.float64) / sum(w)
    )


def same(a, b):
    assert_close((a.mean, a.cov), (b.mean, b.cov), **CLOSE)


@pytest.mark.parametrize("count", [1, 7, 300_000])
def test_measure_equals_numpy_even_beside_a_large_mean(count):
    cells, weights = torch.randn(1, count, 3) * 0.01 + 100, torch.rand(1, count)
    for given_weights in (None, weights):
        found, used = measure(cells, given_weights), None if given_weights is None else weights[0].numpy()
        assert_close(found.mean[0].numpy(), np.average(cells[0].double(), 0, used), atol=1e-5, rtol=0)
        assert_close(found.cov[0].numpy(), np.cov(cells[0].double().T, aweights=used, bias=True), atol=1e-8, rtol=1e-3)


def test_cells_of_no_weight_do_not_count():
    cells = torch.randn(1, 50, 4)
    junk = torch.cat([cells, torch.full((1, 20, 4), 1e3)], 1)
    same(measure(junk, (torch.arange(70) < 50)[None]), measure(cells))


@given(gaussians(2), st.sampled_from(["monge", "wct"]))
def test_maps_reach_the_target(pair, method):
    same(fit_map(*pair, method, ridge=0).push(pair[0]), pair[1])


@given(gaussians(2))
def test_adain_reaches_only_the_variances(pair):
    reached = fit_map(*pair, "adain", ridge=0).push(pair[0])
    assert_close(reached.cov[0].diagonal(), pair[1].cov[0].diagonal(), **CLOSE)


@given(gaussians(2))
def test_monge_map_equals_pot_and_costs_w2_and_no_more_than_wct(pair):
    a, b = pair
    arrays = [x[0].numpy() for x in (a.mean, b.mean, a.cov, b.cov)]
    monge = fit_map(a, b, ridge=0)
    assert_close(monge.matrix[0].numpy(), ot.gaussian.bures_wasserstein_mapping(*arrays)[0], **CLOSE)
    assert float(w2_squared(a, b)) == pytest.approx(ot.gaussian.bures_wasserstein_distance(*arrays) ** 2, abs=1e-6)
    assert_close(monge.cost(a), w2_squared(a, b), **CLOSE)
    assert monge.cost(a) <= fit_map(a, b, "wct", ridge=0).cost(a) + 1e-9


@given(gaussians(2), st.floats(0, 1))
def test_mccann_is_the_constant_speed_geodesic(pair, t):
    a, b = pair
    between = fit_map(a, b, ridge=0).partway(torch.tensor([t], dtype=torch.float64)).push(a)
    assert_close(w2_squared(a, between), t**2 * w2_squared(a, b), **CLOSE)
    same(between, frechet_mean(pair, torch.tensor([[1 - t, t]], dtype=torch.float64), ridge=0))


@given(gaussians(3))
def test_w2_is_a_metric(three):
    a, b, c = three
    assert w2_squared(a, a) < 1e-8
    assert_close(w2_squared(a, b), w2_squared(b, a))
    assert w2_squared(a, c).sqrt() <= w2_squared(a, b).sqrt() + w2_squared(b, c).sqrt() + 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_singular_covariances_give_bounded_maps_and_the_identity_on_themselves(method):
    thin, full = gaussian(0, 16, rank=2), gaussian(1, 16)
    assert fit_map(thin, full, method).matrix.abs().max() < 100
    assert_close(fit_map(thin, thin, method).matrix[0], torch.eye(16).double())


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("metric", METRICS)
@given(data=st.data())
def test_means_equal_their_oracles(metric, count, data):
    inputs, weights = data.draw(gaussians(count)), data.draw(shares(count))
    covs, w = np.stack([g.cov[0] for g in inputs]), weights[0].numpy()
    oracles = {
        "bures": lambda: ot.gaussian.bures_wasserstein_barycenter(covs[:, 0], covs, w, eps=1e-10)[1],
        "fisher_rao": lambda: riemann.mean_riemann(covs, sample_weight=w, maxiter=500),
        "arithmetic": lambda: riemann.mean_euclid(covs, sample_weight=w),
        "harmonic": lambda: riemann.mean_harmonic(covs, sample_weight=w),
    }
    found = frechet_mean(inputs, weights, metric, ridge=0)
    assert_close(found.cov[0].numpy(), oracles[metric](), **CLOSE)
    assert_close(found.mean, weights @ torch.cat([g.mean for g in inputs]))


@pytest.mark.parametrize("metric", METRICS)
@given(gaussians(3), shares(3))
def test_means_ignore_order_and_fix_a_repeated_input(metric, three, weights):
    same(frechet_mean(three, weights, metric), frechet_mean(three[::-1], weights.flip(1), metric))
    # As printed, the paper's Bures iteration would give the cube root here.
    same(frechet_mean([three[0]] * 3, weights, metric), three[0])


@pytest.mark.parametrize("metric", METRICS)
def test_each_row_of_a_table_of_weights_is_its_own_mean(metric):
    three = [gaussian(seed, 6) for seed in range(3)]
    table = torch.cat([torch.eye(3), 1 - torch.eye(3), torch.rand(20, 3) ** 4]).double()[torch.randperm(26)]
    table /= table.sum(1, keepdim=True)
    found = frechet_mean(three, table, metric, tolerance=0.01)
    for index, row in enumerate(table.split(1)):
        assert_close(found.cov[[index]], frechet_mean(three, row, metric, tolerance=0.01).cov, atol=1e-9, rtol=0)


def test_fisher_rao_does_not_jump_as_a_weight_crosses_a_half():
    three = [gaussian(seed, 6) for seed in range(3)]
    below, above = (frechet_mean(three, torch.tensor([[w, 0.9 - w, 0.1]]), "fisher_rao") for w in (0.499, 0.501))
    assert (below.cov - above.cov).norm() < 0.01 * below.cov.norm()


@pytest.mark.parametrize("metric", METRICS)
def test_means_converge_on_singular_inputs_and_warn_at_the_cap(metric, caplog, monkeypatch):
    inputs, weights = [gaussian(seed, 24, rank=5) for seed in range(3)], torch.full((1, 3), 1 / 3)
    assert torch.linalg.eigvalsh(frechet_mean(inputs, weights, metric).cov).min() > -1e-4
    assert not caplog.records
    monkeypatch.setattr(means, "MAX_STEPS", 1)
    frechet_mean(inputs, weights, metric)
    assert [r.levelno for r in caplog.records] == [logging.WARNING] * (metric in ("bures", "fisher_rao"))


def test_the_root_has_a_gradient_at_repeated_eigenvalues():
    assert torch.autograd.gradcheck(lambda x: sqrtm(x @ x.mT), torch.eye(4).double().requires_grad_())
