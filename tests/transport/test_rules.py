import math

import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from torch.testing import assert_close

from ot_style.core.transport import rules
from ot_style.core.transport.rules import RULES, Cloud, relative_epsilon
from ot_style.core.transport.sinkhorn import sinkhorn, squared_distances, uniform


def cloud(height, width, seed, channels=6):
    return Cloud(torch.randn(height * width, channels, generator=torch.Generator().manual_seed(seed)), (height, width))


def plan_of(x, y, solve):
    return (solve.rows[:, None] + solve.columns - squared_distances(x, y).double() / solve.epsilon).exp()


def solved(x, y, epsilon, **settings):
    return sinkhorn(uniform(x), uniform(y), squared_distances(x, y), epsilon, **settings)


def partners(rule, a, b, softness=0.05, seed=0):
    return RULES[rule](a, b, softness, seed).across.apply(a.cells[None])[0]


@pytest.mark.sweep(cases=0)
@given(st.integers(2, 40), st.integers(2, 40), st.sampled_from([0.02, 0.1, 1.0]))
def test_sinkhorn_equals_pots_log_domain_solver(n, m, softness):
    x, y = cloud(n, 1, n).cells, cloud(m, 1, 100 + m).cells
    epsilon = relative_epsilon(x, y, softness)
    cost = torch.cdist(x.double(), y.double()).square().numpy()
    expected = ot.sinkhorn(
        ot.unif(n), ot.unif(m), cost, epsilon, "sinkhorn_log", numItermax=3000, stopThr=1e-5, warn=False
    )
    assert (plan_of(x, y, solved(x, y, epsilon, tolerance=1e-4)) - torch.from_numpy(expected)).abs().sum() < 5e-3


@pytest.mark.parametrize("rho", [(0.5, 0.5), (math.inf, 0.1), (0.05, math.inf)])
@pytest.mark.parametrize("epsilon", [0.02, 0.3])
def test_unbalanced_sinkhorn_equals_pots(rho, epsilon):
    cost, a, b = torch.rand(30, 40) + torch.rand(30, 1), torch.rand(30) / 15, torch.rand(40) / 30
    given = (x.double().numpy() for x in (a, b, cost))
    expected = ot.unbalanced.sinkhorn_unbalanced(*given, epsilon, rho, numItermax=5000, stopThr=1e-9)
    solve = sinkhorn(a, b, cost, epsilon, rho, tolerance=1e-6)
    plan = (solve.rows[:, None] + solve.columns - cost / epsilon).exp()
    assert (plan - torch.from_numpy(expected)).abs().sum() < 1e-3 * expected.sum()


def test_sinkhorn_keeps_its_mass_where_the_plain_kernel_underflows():
    x, y = cloud(15, 10, 0).cells, cloud(10, 10, 1).cells
    x[:20] += 12
    y[:5] -= 12
    epsilon = relative_epsilon(x, y, 0.01)
    assert (torch.exp(-torch.cdist(x, y).square() / epsilon).sum(1) == 0).any()
    solve = solved(x, y, epsilon)
    plan = plan_of(x, y, solve)
    assert solve.error < 1e-3
    assert (plan.sum(0) - 1 / 100).abs().sum() < 2e-3 and (plan.sum(1) - 1 / 150).abs().sum() < 2e-3


def test_soft_partners_are_the_plans_barycentres_and_extend_to_unsampled_cells(monkeypatch):
    a, b = cloud(20, 20, 0, 2), cloud(20, 20, 1, 2)
    plan = RULES["soft"](a, b, 0.2, 0)
    full = plan.across.apply(a.cells[None])[0]
    assert_close(full, (400 * plan_of(a.centred, b.centred, plan.across.solve)).float() @ b.cells, atol=1e-3, rtol=0)
    monkeypatch.setattr(rules, "SOFT_SAMPLES", 300)
    assert (partners("soft", a, b, 0.2) - full).square().mean() < 0.03


def test_softness_is_free_of_scale_and_offset_and_costs_variance():
    a, b = cloud(12, 12, 0), cloud(12, 12, 1)
    far = [Cloud(c.cells * 50 + offset, c.size) for c, offset in ((a, 0), (b, 300))]
    assert_close((partners("soft", *far) - 300) / 50, partners("soft", a, b), atol=5e-3, rtol=0)
    kept = [partners("soft", a, b, softness).var() for softness in (0.01, 0.1, 1)]
    assert kept[0] > kept[1] > kept[2]


def test_each_rule_meets_its_definition():
    a, b = cloud(8, 9, 0), cloud(8, 9, 1)
    costs = torch.cdist(a.cells, b.cells).square()
    assert torch.equal(partners("exact", a, b), b.cells[linear_sum_assignment(costs)[1]])
    assert torch.equal(partners("nearest", a, b), b.cells[costs.argmin(1)])
    assert torch.equal(partners("positional", a, b), b.cells)
    assert_close(partners("mean", a, b), b.cells.mean(0).expand(72, -1))
    assert_close(partners("gaussian", a, b).T.cov(), b.cells.T.cov(), atol=0.01, rtol=0)
    shuffled = partners("random", a, b)
    assert torch.equal(shuffled.sort(0).values, b.cells.sort(0).values)
    assert not torch.equal(shuffled, partners("random", a, b, seed=1))


@pytest.mark.parametrize("rule", ["soft", "exact", "nearest", "gaussian", "positional"])
def test_a_cloud_is_its_own_partner_even_when_sampled(rule, monkeypatch):
    for name in ("SOFT_SAMPLES", "EXACT_SAMPLES", "NEAREST_SAMPLES"):
        monkeypatch.setattr(rules, name, 50)
    a = cloud(12, 12, 0)
    plan = RULES[rule](a, a, 0.1, 0)
    assert_close(plan.debiased(a.cells[None], plan.across.apply(a.cells[None]))[0], a.cells, atol=1e-4, rtol=0)
