"""The full model's stand-ins, against the exact score."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import equiloop
from equiloop.data.prepare import standardized
from equiloop.models.constraints import Constraints
from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Measured
from equiloop.models.full.redraw import draws, redrawn
from equiloop.models.full.rewrites import Equations, rewritten, walk
from equiloop.models.full.selection import Neighbourhood, climb
from equiloop.models.full.setting import Setting
from equiloop.models.full.starts import with_slopes
from equiloop.models.full.stepwise import changes
from equiloop.models.full.terms import Kind
from equiloop.numerics.batched import invert, total_effects
from equiloop.simulate import Treatment
from tests.search.bench import DRUGS, measured


def setting_of(data, design):
    study = standardized(equiloop.read_study(data, design)).study
    return Setting.of(Measured.of(study), Constraints.none(len(study.variables)))


@pytest.fixture(scope="module")
def crowded():
    """A fit with every term in, on crossed reagents of every type."""
    others = {"out": [Treatment("Raf", "perfect")], "clamp": [Treatment("Akt", "abundance")]}
    given = [
        (),
        ("out",),
        ("clamp",),
        ("anti-Mek",),
        ("anti-Mek", "clamp"),
        ("anti-Ras", "anti-Erk"),
    ]
    setting = setting_of(*measured(reagents=DRUGS | others, given=given, well=0.1))
    table, values = setting.terms.table, setting.terms.initial.copy()
    values.flat[table.place] += np.random.default_rng(0).uniform(-0.05, 0.08, len(table.place))
    return Fit.of(setting, np.arange(len(table.place)), values)


def nudged(fit, term, by):
    values = fit.system.values.copy()
    values.flat[fit.setting.terms.table.place[term]] += by
    return Fit.of(fit.setting, fit.inside, values)


def gradient(fit, listed):
    hessian, target = fit.equations(listed)
    return hessian @ fit.system.values.flat[fit.setting.terms.table.place[listed]] - target


@pytest.mark.parametrize("kind", Kind)
def test_the_gradient_is_that_of_the_score(crowded, kind):
    listed = np.flatnonzero(crowded.setting.terms.table.kind == kind)[
        :: 3 if kind != Kind.GAIN else 1
    ]
    ends = [[nudged(crowded, t, by) for by in (-1e-5, 1e-5)] for t in listed]
    finite = np.diff([[f.value - f.system.echo for f in pair] for pair in ends]).ravel() / 2e-5
    assert gradient(crowded, listed) == pytest.approx(finite, rel=1e-5, abs=1e-2)
    assert np.abs(finite).max() > 0.1


def test_the_echo_is_the_jacobian_of_the_residuals(crowded):
    terms, m = crowded.setting.terms, crowded.setting.moments
    values = crowded.system.values.copy()
    terms.of_kind(values, Kind.EDGE)[:] *= 20 * np.triu(np.ones(8)) - 20 * np.tril(np.ones(8))
    system = replace(crowded.system, values=values)
    moved = (replace(m, shifts=m.shifts + step) for step in 1e-6 * np.eye(8))
    columns = [(replace(system, moments=x).residuals - system.residuals) / 1e-6 for x in moved]
    loss = -np.linalg.slogdet(np.stack(columns, axis=1))[1].sum()
    assert loss > 1 and system.echo == pytest.approx(loss, rel=1e-4)


def test_the_information_is_the_curvature_where_the_model_fits_exactly(crowded):
    m, s, values = crowded.setting.moments, crowded.system, crowded.system.values.copy()
    for kind in (Kind.ACTIVITY, Kind.CURVE):  # with these, the fitted shifts follow the observed
        crowded.setting.terms.of_kind(values, kind)[:] = 0
    s = Fit.of(crowded.setting, crowded.inside, values).system
    covariances = s.covariances[:-1] * m.varies[:, None] * m.varies[:, :, None]
    exact = replace(m, covariances=covariances, shifts=m.shifts - s.residuals)
    fit = Fit.of(replace(crowded.setting, moments=exact), crowded.inside, values)
    listed = fit.inside[::7]
    finite = [
        gradient(nudged(fit, t, 1e-6), listed) - gradient(nudged(fit, t, -1e-6), listed)
        for t in listed
    ]
    assert fit.equations(listed)[0] == pytest.approx(np.array(finite) / 2e-6, rel=1e-4, abs=0.5)


def test_the_quadratic_foresees_what_one_more_term_gains():
    setting = setting_of(*measured(well=0.1))
    fit = climb(with_slopes(setting, np.zeros((8, 8))), 20).settled()
    near = Neighbourhood.of(fit)
    foreseen, outside = changes(near.quadratic), np.arange(len(fit.inside), len(near.listed))
    slopes = outside[(near.quadratic.cause[outside] >= 0) & np.isfinite(foreseen[outside])]
    inside = (np.sort(np.append(fit.inside, term)) for term in near.listed[slopes])
    exact = [
        Fit.of(setting, terms, fit.system.values).settled().value - fit.value for terms in inside
    ]
    assert len(exact) > 10
    assert foreseen[slopes] == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_borrowed_quadratic_foresees_what_a_redraws_own_does(seed):
    setting = setting_of(*measured(well=0.1))
    fit = climb(with_slopes(setting, np.zeros((8, 8))), 20).dispersed().settled()
    new = redrawn(fit, draws(fit, 1, np.random.default_rng(seed))[0])
    borrowed, own = Neighbourhood.of(fit, wide=True).about(new), Neighbourhood.of(new)
    assert borrowed.fall > 5
    assert borrowed.fall == pytest.approx(own.fall, rel=0.05)
    assert borrowed.refitted.value == pytest.approx(own.refitted.value, abs=1)
    _, here, there = np.intersect1d(borrowed.listed, own.listed, return_indices=True)
    edges = borrowed.quadratic.cause[here] >= 0
    foreseen = changes(borrowed.quadratic)[here[edges]], changes(own.quadratic)[there[edges]]
    assert foreseen[0] == pytest.approx(foreseen[1], rel=0.1, abs=0.5)


def test_each_shifts_errors_are_normal_and_even_whatever_was_drawn_before(crowded):
    fresh, used = np.random.default_rng(1), np.random.default_rng(1)
    used.random(7)
    normals, again = (np.array([d.normals for d in draws(crowded, 25, r)]) for r in (fresh, used))
    assert np.array_equal(normals, again)
    assert (np.arange(25) == np.sort(np.floor(25 * ndtr(normals)), axis=0).T).all()
    correlations = np.corrcoef(normals.reshape(25, -1).T)[np.triu_indices(normals[0].size, 1)]
    assert correlations.std() == pytest.approx(24**-0.5, rel=0.1)


def test_a_system_with_no_covariance_at_rest_has_no_score():
    """A reagent in every condition could hide that by raising the noises."""
    setting = setting_of(*measured(given=[("anti-Mek",), ("anti-Mek", "anti-Ras")]))
    terms, values = setting.terms, setting.terms.initial.copy()
    terms.of_kind(values, Kind.SPREAD)[1 : 1 + len(setting.layout.strengths.free)] = 2
    assert Fit.at(setting, values).value < np.inf
    terms.of_kind(values, Kind.PAIR)[0, 1] = 1.5
    fit = Fit.at(setting, values)
    assert np.linalg.eigvalsh(fit.system.covariances[:-1]).min() > 0
    assert fit.value == np.inf


@pytest.mark.parametrize("seed", range(5))
def test_mixed_equations_keep_the_covariance(seed):
    data, design = measured(reagents={}, cells=100_000, donors=1)
    fit = climb(with_slopes(setting_of(data, design), np.zeros((8, 8))), 20)
    equations = Equations.of(fit)._replace(information=np.full(10, 1e12), cells=1e12)
    walk(equations, np.ones(8, bool), np.full(50, 10.0), np.random.default_rng(seed))
    other = rewritten(fit, equations)
    assert (other.graph != fit.graph).any()
    assert other.system.covariances[0] == pytest.approx(fit.system.covariances[0], abs=1e-5)


def test_stacks_of_inverses():
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 0.4, (5, 7, 7)) * (rng.random((5, 7, 7)) < 0.4) * (1 - np.eye(7))
    assert total_effects(slopes) == pytest.approx(np.linalg.inv(np.eye(7) - slopes))
    covariances, kept = slopes @ slopes.mT + np.eye(7), rng.random((5, 7)) < 0.8
    for covariance, some, inverse, log in zip(
        covariances, kept, *invert(covariances, kept), strict=True
    ):
        assert inverse == pytest.approx(np.linalg.pinv(covariance * np.outer(some, some)), abs=1e-9)
        assert log == pytest.approx(np.linalg.slogdet(covariance[np.ix_(some, some)])[1])
    assert np.isinf(invert(-covariances, kept)[1]).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [Kind.EDGE, Kind.BEND, Kind.SHIFT])
@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e200])
def test_a_wild_step_is_refused_and_raises_nothing(crowded, kind, wild):
    term = np.flatnonzero(crowded.setting.terms.table.kind == kind)[0]
    assert nudged(crowded, term, wild).value == np.inf
