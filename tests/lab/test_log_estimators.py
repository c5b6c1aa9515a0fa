import numpy as np
import pytest
from scipy.stats import beta

from bandit_lab.logs import Estimate, estimate
from bandit_lab.logs.estimators import cross_fit
from bandit_lab.logs.intervals import mean_interval

RATES = np.linspace(0.02, 0.3, 5)


@pytest.mark.parametrize(("clicks", "rows"), [(1, 1000), (3, 5000), (40, 10_000), (50, 100)])
def test_the_interval_for_clicks_is_clopper_pearsons(clicks, rows):
    exact = beta.ppf(0.025, clicks, rows - clicks + 1), beta.ppf(0.975, clicks + 1, rows - clicks)
    assert mean_interval(np.arange(rows) < clicks, 0, 1) == pytest.approx(exact, 2e-3, abs=5e-6)


def test_the_interval_is_that_of_a_sampled_bayesian_bootstrap():
    rng = np.random.default_rng(0)
    terms, weights = rng.exponential(size=100), rng.dirichlet(np.ones(101), 20_000)
    low = np.quantile(weights @ np.append(terms, 0), 0.025)
    high = np.quantile(weights @ np.append(terms, 10), 0.975)
    assert mean_interval(terms, 0, 10) == pytest.approx((low, high), rel=0.01)


def test_the_estimators_on_a_literal_log():
    # The policy agrees in 40 of 100 rows, of which 30 were clicked; the others have 6 clicks.
    rewards = [1] * 30 + [0] * 10 + [1] * 6 + [0] * 54
    found = estimate(rewards, [0.5] * 100, [1] * 40 + [0] * 60)
    assert [found[name].value for name in ("replay", "ips", "snips")] == pytest.approx(
        [0.75, 0.6, 0.75]
    )
    assert found["dr"].value == pytest.approx(0.75, abs=0.03)
    for result in found.values():
        assert result.lift == pytest.approx(result.value - 0.36)
        assert result.effective_size == pytest.approx(40)


def test_a_policy_has_no_lift_over_itself():
    rewards = np.random.default_rng(0).random(5000) < 0.3
    result = estimate(rewards, [0.25] * 5000, [0.25] * 5000)["dr"]
    assert result.lift == pytest.approx(0)
    assert np.ptp(result.lift_interval) < 0.1 * np.ptp(result.interval)


def test_no_click_at_all_still_gives_a_wide_interval():
    for result in estimate([0] * 1000, [0.1] * 1000, [1, *[0] * 9] * 100).values():
        assert result.interval == pytest.approx((0, 0.036), abs=0.002)


def test_a_rows_prediction_never_sees_its_own_reward():
    x, rewards = np.random.default_rng(0).random((2, 50))
    before = cross_fit(x, rewards, np.ones(50), np.random.default_rng(1))
    rewards[7] += 100
    after = cross_fit(x, rewards, np.ones(50), np.random.default_rng(1))
    assert after[7] == before[7]
    assert np.count_nonzero(after != before) == 40


def test_a_good_predictor_narrows_the_doubly_robust_interval():
    rng = np.random.default_rng(0)
    rewards, agree = 10 + 5 * rng.normal(size=20_000), rng.random(20_000) < 0.2
    found = estimate(rewards, [0.2] * 20_000, agree, predictors=rewards + rng.normal(size=20_000))
    assert np.ptp(found["dr"].interval) < 0.7 * np.ptp(found["snips"].interval)


@pytest.mark.parametrize(
    ("propensities", "chances", "reason"),
    [
        ([np.nan] + [0.5] * 999, [0.5] * 1000, "propensity is missing in 1 of 1,000 rows"),
        ([0, 0] + [0.5] * 998, [0.5] * 1000, "zero or negative in 2 of"),
        ([50] * 1000, [0.5] * 1000, "above 1"),
        ([0.5] * 1000, [0] * 1000, "no overlap"),
        ([1] * 1000, [1] * 950 + [0] * 50, "weights average 0.95"),
        ([0.1] * 1000, [0.5] * 1000, "too small to be true"),
        ([0.005] * 1000, [1] * 5 + [0] * 995, "effective sample size is under 10"),
    ],
)
def test_an_unsupported_estimate_has_a_reason_and_no_number(propensities, chances, reason):
    for result in estimate([0, 1] * 500, propensities, chances).values():
        assert reason in result.reason
        assert result == Estimate(reason=result.reason)


@pytest.mark.parametrize(
    ("exploring", "rates", "departures"),
    [(1, RATES, 1), (1, RATES / 100, 1), (0.1, RATES / 30, 1), (0.01, RATES * 3, 0.1)],
    ids=["uniform", "rare clicks", "rare clicks and heavy weights", "weights seldom seen"],
)
def test_intervals_cover_the_truth(exploring, rates, departures):
    """The log favours arm 0. The new policy plays arm 4 in a share of the rounds, else arm 0."""
    rng = np.random.default_rng(0)
    logging = np.eye(5)[0] * (1 - exploring) + exploring / 5
    value = departures * rates[4] + (1 - departures) * rates[0]
    lift = value - logging @ rates
    covered = {"replay": [], "ips": [], "snips": [], "dr": []}
    for _ in range(200):
        actions = rng.choice(5, 1500, p=logging)
        chances = actions == 4 * (rng.random(1500) < departures)
        for name, e in estimate(
            rng.random(1500) < rates[actions], logging[actions], chances
        ).items():
            if e.reason is None:
                (low, high), (least, most) = e.interval, e.lift_interval
                covered[name].append((low <= value <= high, least <= lift <= most))
    for outcomes in covered.values():
        assert len(outcomes) > 100
        assert np.mean(outcomes, axis=0).min() >= 0.9


@pytest.mark.parametrize("heavy", [20, 100, 1000])
def test_one_heavy_click_leaves_each_end_its_share(heavy):
    terms = np.concatenate([np.ones(40), [heavy], np.zeros(959)])
    low, high = mean_interval(terms, 0, heavy)
    light, one, other, _ = np.random.default_rng(0).dirichlet([40, 1, 1, 959], 100_000).T
    assert np.mean(light + heavy * one < low) == pytest.approx(0.025, abs=0.003)
    assert np.mean(light + heavy * (one + other) > high) == pytest.approx(0.025, abs=0.003)
