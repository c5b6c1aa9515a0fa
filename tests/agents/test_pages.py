"""Whole pages and their chances; catalogues that grow; and ranking while an agent learns."""

import numpy as np
import pytest
from gymnasium import spaces

import agents
from agents.pages import best_first, plan
from agents.ranker import Ranker
from bandit_envs import Catalogue, ItemSpace

ALLOWED = np.array([[True, True, False, True, True, True]])
BELIEF = agents.Belief(np.array([[0.5, 0.3, 0.9, 0.3, 0.1, 0.45]]), np.full((1, 6), 0.2))


class Proportional(agents.Rule):
    def chances(self, belief, allowed, round):
        return belief.mean * allowed / (belief.mean * allowed).sum(axis=1, keepdims=True)


RULES = [agents.Greedy(), agents.EpsilonGreedy(0.3), agents.Thompson(1.0), Proportional()]


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: type(rule).__name__)
def test_a_slots_chances_are_the_frequencies_of_the_pages_drawn(rule, slots):
    pages, rng = plan(rule, BELIEF, ALLOWED, slots, 1, floor=0.1, seed=0), np.random.default_rng(0)
    drawn, arms = np.array([pages.draw(rng) for _ in range(5000)]), np.flatnonzero(ALLOWED)
    assert all(len(set(page)) == slots and 2 not in page for page in drawn.tolist())
    for slot in range(slots):
        chances = pages.chances(0, arms, np.full(5, slot))
        assert chances.sum() == pytest.approx(1)
        assert np.bincount(drawn[:, slot], minlength=6)[arms] / 5000 == pytest.approx(
            chances, abs=0.025
        )


@pytest.mark.parametrize("slots", [1, 3, 20, 50])
def test_best_first_is_a_sort(slots):
    scores = np.random.default_rng(0).random((4, 50))
    assert np.array_equal(best_first(scores, slots), np.argsort(-scores)[:, :slots])


def test_a_greedy_ranking_is_what_act_chooses_among_those_left(toy):
    game = toy("arms")
    agent, (arms, _), left = game.agent("random"), game.draw(), np.ones(3, bool)
    for arm in agent.rank(arms, 3, explore=False):
        assert agent.act(arms, left, explore=False) == arm
        left[arm] = False


def make(name, catalogue, visitors=4, **settings):
    space = spaces.Dict(context=spaces.Box(0, 1, (visitors,)), arms=ItemSpace(catalogue))
    return agents.make(name, space, spaces.Discrete(len(catalogue)), seed=0, **settings)


def teach(agent, shown, visitors, rewards):
    agent.observe_batch({"context": visitors, "arms": shown[:, None]}, 0 * shown, rewards)


def items(count, first=0):
    features = np.random.default_rng(first).normal(size=(count, 3))
    return Catalogue(map(str, range(first, first + count)), features, spare=2)


def test_the_forecast_has_the_moments_of_the_plain_computation():
    rng, agent = np.random.default_rng(0), make("neural-ts", items(30), hidden=4)
    shown, visitors = rng.integers(25, size=700), rng.random((700, 4)) * [1, 1, 1, 0]
    teach(agent, shown, visitors, rng.random(700) < 0.3 * visitors[:, 0] * (shown % 2))
    model = agent.model.inner.clicks
    ranker, visitor = Ranker(agent), np.array([0.9, 0.2, 30, 0], np.float32)
    for rows in (np.arange(30), np.arange(30)[::-1], np.array([29, 3])):
        plain = model.predict(agent.encoder(rows, np.tile(visitor, (len(rows), 1))), widths=True)
        quick = ranker.belief(rows, visitor)
        assert plain.forecast is None
        assert quick.mean.ravel() == pytest.approx(plain.mean.ravel(), abs=1e-4)
        assert quick.width.ravel() == pytest.approx(plain.width.ravel(), rel=1e-3)


@pytest.mark.parametrize("name", ["neural-ts", "neural-ucb", "lin-ucb", "beta-ts"])
def test_a_ranker_keeps_the_agents_chances_of_one_moment(name):
    rng, agent, rows = (
        np.random.default_rng(0),
        make(name, items(6), floor=0.1, robust=False),
        np.arange(6),
    )
    teach(agent, rng.integers(6, size=100), rng.random((100, 4)), rng.random(100) < 0.2)
    ranker, visitor = Ranker(agent), np.full(4, 0.3, np.float32)
    then = agent.probabilities({"context": visitor, "arms": rows})
    teach(agent, np.full(50, then.argmin()), rng.random((50, 4)), np.ones(50))
    agent.add_items(["0", "6"], agent.encode_items(items(2, first=6)))
    assert ranker.pages(rows, visitor, 1).chances(0, rows, 0 * rows) == pytest.approx(then)


def test_a_visitors_feature_that_was_always_0_is_learnt_once_it_appears(tmp_path):
    rng, agent = np.random.default_rng(0), make("neural-ts", Catalogue(["a", "b"]), hidden=4)
    rates = np.array([[0.2, 0.05], [0.05, 0.2]])
    for kinds in (np.zeros(1500, int), rng.integers(2, size=4000)):
        shown = rng.integers(2, size=len(kinds))
        teach(
            agent,
            shown,
            np.outer(kinds, [0, 1, 0, 0]),
            rng.random(len(kinds)) < rates[kinds, shown],
        )
        agent.save(tmp_path / "agent")
        agent = agents.load(tmp_path / "agent")
    offer = {"context": [[0, 0, 0, 0], [0, 1, 0, 0]], "arms": [[0, 1]] * 2}
    assert agent.scores_batch(offer).mean == pytest.approx(rates, abs=0.04)


def test_a_catalogue_that_starts_small_judges_later_items_by_their_looks():
    rng, agent, later = (
        np.random.default_rng(0),
        make("neural-ts", items(2), hidden=4),
        items(60, 2),
    )
    teach(agent, np.arange(20) % 2, np.zeros((20, 4)), np.arange(20) < 4)
    rows = agent.add_items(later.ids, agent.encode_items(later))
    rates, shown = np.where(later.features[:, 0] > 0, 0.3, 0.03), rng.integers(45, size=2000)
    teach(agent, rows[shown], np.zeros((2000, 4)), rng.random(2000) < rates[shown])
    unseen = agent.scores({"context": np.zeros(4), "arms": rows[45:]}).mean
    assert np.corrcoef(unseen, rates[45:])[0, 1] > 0.7


def test_later_twins_get_codes_of_their_own():
    agent = make("lin-ucb", Catalogue(["a", "b"], spare=2))
    agent.add_items(["c", "a", "d"], agent.encode_items(Catalogue(["c", "a", "d"])))
    assert agent.layout.ids == ("a", "b", "c", "d")
    assert np.array_equal(agent.encoder.items.rows, np.eye(4))
    with pytest.raises(ValueError, match="have 0 features, not 3"):
        agent.encode_items(items(1))
