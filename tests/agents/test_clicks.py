"""Learning from clicks, through the public calls: items, tastes, revenue, drift and places."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

import agents
from bandit_envs import ArmSpace, Catalogue, ContextSpace, ItemSpace

LEARNERS = [name for name in agents.AGENTS if name != "random"]
NETWORKS = ["cnn-ucb", "cnn-ts", "neural-ucb"]


def pictures(count, side=8, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 3, side, side), dtype=np.uint8)


def by_id(count):
    return Catalogue([f"item-{i}" for i in range(count)])


def make(name, catalogue, visitors=0, **settings):
    space = ItemSpace(catalogue)
    if visitors:
        space = spaces.Dict(context=spaces.Box(0, 1, (visitors,)), arms=space)
    return agents.make(name, space, spaces.Discrete(len(catalogue)), seed=0, **settings)


def teach(agent, shown, rewards, positions=None, visitors=None):
    arms = shown[:, None] if visitors is None else {"context": visitors, "arms": shown[:, None]}
    agent.observe_batch(arms, np.zeros(len(shown), int), rewards, positions)


def serve(agent, arms, rates, rounds, rng, batch=100):
    """The share of the impressions that each arm gets, with rewards in batches."""
    shares = np.zeros(len(rates))
    for _ in range(rounds // batch):
        shown = rng.choice(len(rates), batch, p=agent.probabilities(arms))
        clicks = rng.random(batch) < rates[shown]
        agent.observe_batch(arms[shown][:, None], np.zeros(batch, int), clicks)
        shares += np.bincount(shown, minlength=len(rates))
    return shares / rounds


TWO = {
    "id": by_id(2),
    "price": Catalogue(["a", "b"], [[-1], [1]], pictures(1), [0, 0]),
    "picture": Catalogue(["a", "b"], None, pictures(2)),
    "id, beside a picture": Catalogue(["a", "b"], [[1], [1]], pictures(1), [0, 0]),
}


@pytest.mark.parametrize("difference", TWO)
@pytest.mark.parametrize("name", LEARNERS)
def test_any_one_difference_tells_items_apart(name, difference, tmp_path):
    agent, shown = make(name, TWO[difference]), np.arange(40) % 2
    teach(agent, shown, shown)
    assert np.diff(agent.scores([0, 1]).mean) > 0.3
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    assert np.array_equal(loaded.scores([1, 0]), agent.scores([1, 0]))
    assert loaded.layout.ids == TWO[difference].ids


@pytest.mark.parametrize(
    ("offer", "cause"), [([0, 2], "no item 2"), ([-1], "no item -1"), ([0.5], "whole row numbers")]
)
def test_an_offer_outside_the_catalogue_is_refused(offer, cause):
    with pytest.raises(ValueError, match=cause):
        make("cnn-ts", by_id(2)).act(offer)


def test_an_agent_refuses_another_catalogue():
    other = ItemSpace(Catalogue(["item-1", "item-0"]))
    with pytest.raises(ValueError, match="was made for"):
        make("lin-ucb", by_id(2)).check_spaces(other, spaces.Discrete(2))


def test_look_alikes_share_evidence_and_a_record_outweighs_looks():
    rng, sides = np.random.default_rng(0), np.arange(40) % 2
    features = sides[:, None] + rng.normal(0, 0.1, (40, 3))
    agent = make("neural-ts", Catalogue([str(i) for i in range(40)], features))
    rates = np.where(sides, 0.08, 0.01)
    rates[3] = 0.01
    shown = np.concatenate([rng.integers(2, 40, 12_000), np.full(3000, 3)])
    teach(agent, shown, rng.random(len(shown)) < rates[shown])
    assert agent.scores([0, 1, 3]).mean == pytest.approx([0.01, 0.075, 0.012], rel=0.45)


@pytest.mark.parametrize("name", ["neural-ucb", "neural-ts"])
def test_raw_pictures_are_items_and_a_late_bad_one_is_soon_dropped(name):
    arms, rng = pictures(5), np.random.default_rng(0)
    agent = agents.make(name, ArmSpace(0, 255, arms.shape, np.uint8), spaces.Discrete(5), seed=0)
    rates = np.array([0.01, 0.02, 0.06, 0.02, 0.002])
    assert serve(agent, arms[:4], rates[:4], 6000, rng)[2] > 0.6
    assert serve(agent, arms, rates, 3000, rng)[4] < 0.15


def test_checkpoints_grow_with_items_and_not_with_impressions(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.models.memory.REPLAY_ROUNDS", 1000)
    arms, rng, sizes = pictures(20, side=16), np.random.default_rng(0), []
    space = ArmSpace(0, 255, arms.shape, np.uint8)
    agent = agents.make("neural-ts", space, spaces.Discrete(20), seed=0, hidden=4)
    for rounds in (1000, 5000):
        serve(agent, arms, np.linspace(0.005, 0.03, 20), rounds, rng, batch=500)
        agent.save(tmp_path / "agent")
        sizes.append((tmp_path / "agent").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.parametrize("catalogue", [by_id(3), Catalogue(["a", "b", "c"], np.eye(3))])
def test_each_visitor_gets_the_rates_of_their_kind(catalogue):
    rng, rates = np.random.default_rng(0), np.array([[0.06, 0.02, 0.01], [0.01, 0.02, 0.04]])
    agent = make("cnn-ts", catalogue, visitors=2)
    kinds, shown = rng.integers(2, size=30_000), rng.integers(3, size=30_000)
    teach(agent, shown, rng.random(30_000) < rates[kinds, shown], visitors=np.eye(2)[kinds])
    found = agent.scores_batch({"context": np.eye(2), "arms": [[0, 1, 2]] * 2}).mean
    assert found == pytest.approx(rates, abs=0.008)


def test_arms_that_share_a_context_learn_from_rare_clicks():
    rng = np.random.default_rng(0)
    agent = agents.make("neural-ucb", ContextSpace(0, 1, (4,)), spaces.Discrete(2), seed=0)
    contexts, actions = rng.random((30_000, 4)), rng.integers(2, size=30_000)
    rates = 0.01 + 0.04 * np.where(actions, contexts[:, 0], 1 - contexts[:, 0])
    agent.observe_batch(contexts, actions, rng.random(30_000) < rates)
    found = agent.scores_batch([[0.1, 0.5, 0.5, 0.5], [0.9, 0.5, 0.5, 0.5]]).mean
    assert found == pytest.approx(np.array([[0.046, 0.014], [0.014, 0.046]]), abs=0.008)


@pytest.mark.parametrize("name", ["cnn-ts", "beta-ts"])
@pytest.mark.parametrize("cost", [0, 5])
def test_revenue_is_learnt_in_its_own_units(name, cost):
    rng, agent = np.random.default_rng(0), make(name, by_id(2))
    shown = rng.integers(2, size=12_000)
    sales = rng.random(12_000) < np.array([0.1, 0.05])[shown]
    teach(agent, shown, sales * np.array([10, 60])[shown] * rng.uniform(0.5, 1.5, 12_000) - cost)
    assert agent.scores([0, 1]).mean + cost == pytest.approx([1, 3], rel=0.15)


@pytest.mark.parametrize("settings", [{}, {"window": 3000}])
def test_it_follows_rates_that_change(settings):
    rng, agent = np.random.default_rng(0), make("neural-ts", by_id(4), **settings)
    rates = np.array([0.08, 0.03, 0.02, 0.01])
    assert serve(agent, np.arange(4), rates, 15_000, rng)[0] > 0.7
    serve(agent, np.arange(4), rates[::-1], 4000, rng)
    assert serve(agent, np.arange(4), rates[::-1], 2000, rng)[3] > 0.7


def biased_log(rates, pages, rng):
    """Pages of three items, on which the worst is usually on top."""
    shown = np.tile(np.arange(3), (pages, 1))
    shuffled = rng.random(pages) < 0.3
    shown[shuffled] = rng.permuted(shown[shuffled], axis=1)
    clicks = rng.random(shown.shape) < rates[shown] * np.array([1, 0.5, 0.25])
    return shown.ravel(), clicks.ravel(), np.tile([1, 2, 3], pages)


@pytest.mark.parametrize(
    "name", ["cnn-ucb", "neural-epsilon", "lin-ucb", "kernel-ucb", "cntk-ucb", "beta-ts"]
)
def test_a_place_is_not_credited_to_the_item_in_it(name, tmp_path):
    rates, agent = np.array([0.1, 0.15, 0.2]), make(name, by_id(3))
    teach(agent, *biased_log(rates, 6000, np.random.default_rng(0)))
    assert agent.scores([0, 1, 2]).mean == pytest.approx(rates, abs=0.025)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    for each in (agent, loaded):
        teach(each, *biased_log(rates, 100, np.random.default_rng(1)))
    assert np.array_equal(loaded.scores([0, 1, 2]), agent.scores([0, 1, 2]))


@pytest.mark.parametrize(
    ("name", "settings"), [("lin-ucb", {}), ("neural-ucb", {"adaptive": False})]
)
def test_places_are_learnt_from_inputs_that_never_recur(name, settings):
    rng = np.random.default_rng(0)
    agent = agents.make(name, ArmSpace(0, 1, (1, 2)), spaces.Discrete(1), seed=0, **settings)
    inputs = rng.random((4000, 2))
    positions = 1 + (inputs[:, 0] + rng.normal(0, 0.25, 4000) > 0.5)
    clicks = rng.random(4000) < (0.3 + 0.4 * inputs[:, 0]) * 0.4 ** (positions - 1)
    agent.observe_batch(inputs[:, None], np.zeros(4000, int), clicks, positions)
    assert agent.scores([[0.2, 0.5], [0.8, 0.5]]).mean == pytest.approx([0.38, 0.62], abs=0.09)


def test_a_model_that_knows_nothing_of_places_gets_corrected_rewards():
    class Blind(agents.LinearModel):
        knows_places = False

    class Mine(agents.LinUCB):
        model_type = Blind

    rates, agent = np.array([0.1, 0.15, 0.2]), Mine(ItemSpace(by_id(3)), spaces.Discrete(3))
    teach(agent, *biased_log(rates, 6000, np.random.default_rng(0)))
    assert agent.scores([0, 1, 2]).mean == pytest.approx(rates, abs=0.025)


@pytest.mark.parametrize("position", [0, 1.5, 1001, np.nan, "top"])
def test_a_bad_position_is_refused(position):
    agent = make("lin-ucb", by_id(2))
    with pytest.raises(ValueError, match="position"):
        agent.observe([0, 1], 0, 1.0, position=position)
    assert agent.rounds == 0


def test_beta_ts_draws_from_each_items_own_counts():
    agent = make("beta-ts", by_id(2), mean_rate=0.5)
    teach(agent, np.array([0, 0, 1]), [1, 1, 0])
    assert agent.scores([0, 1]).mean == pytest.approx([3 / 4, 1 / 3])
    assert agent.probabilities([0, 1]) == pytest.approx([0.9, 0.1], abs=0.04)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_click_models_propensities_are_what_is_played_and_it_reloads(name, tmp_path):
    rng, agent = np.random.default_rng(0), make(name, by_id(4))
    serve(agent, np.arange(4), np.full(4, 0.03), 700, rng, batch=7)
    played = np.bincount(agent.act_batch(np.tile(np.arange(4), (3000, 1))), minlength=4) / 3000
    assert played == pytest.approx(agent.probabilities(np.arange(4)), abs=0.03)
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent")
    for each in (agent, loaded):
        serve(each, np.arange(4), np.full(4, 0.03), 100, np.random.default_rng(1), batch=1)
    assert np.array_equal(loaded.scores(np.arange(4)), agent.scores(np.arange(4)))


def test_the_network_takes_over_where_it_predicts_better():
    """Whether a visitor's two features agree decides the taste, which no line can fit."""
    rng, agent = np.random.default_rng(0), make("neural-ucb", by_id(2), visitors=2)
    visitors, shown = rng.integers(2, size=(1500, 2)), rng.integers(2, size=1500)
    rates = np.where((visitors[:, 0] ^ visitors[:, 1]) == shown, 0.6, 0.1)
    teach(agent, shown, rng.random(1500) < rates, visitors=visitors)
    offer = {"context": [[0, 0], [0, 1], [1, 0], [1, 1]], "arms": [[0, 1]] * 4}
    assert agent.act_batch(offer, explore=False).tolist() == [0, 1, 1, 0]
    assert np.abs(np.diff(agent.scores_batch(offer).mean)).min() > 0.25


def test_a_backbone_runs_in_batches_and_its_features_are_saved(tmp_path):
    module, batches = torch.nn.Conv2d(3, 2, 3), []
    module.register_forward_hook(lambda _, given, out: batches.append(len(out)))
    arms = pictures(20)
    space = ArmSpace(0, 255, arms.shape, np.uint8)
    agent = agents.make("cnn-ts", space, spaces.Discrete(20), seed=0, backbone=module)
    agent.observe(arms, agent.act(arms), 1.0)
    assert batches[1:] == [16, 4]
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", backbone=module)
    batches.clear()
    assert np.array_equal(loaded.scores(arms), agent.scores(arms))
    assert batches == []


def test_backbone_size_resizes_a_timm_transformer_given_as_an_object():
    import timm

    model = timm.create_model("test_vit", num_classes=0)
    catalogue = Catalogue(["a", "b"], None, pictures(2))
    agent = make("cnn-ts", catalogue, backbone=model, backbone_size=32)
    teach(agent, np.arange(40) % 2, np.arange(40) % 2)
    assert agent.act([0, 1], explore=False) == 1
    assert model.patch_embed.img_size == (160, 160)


@pytest.mark.parametrize("on_top", [0, 3])
def test_a_place_gets_no_effect_from_a_log_that_cannot_tell_it_from_the_first(on_top):
    rng, agent = np.random.default_rng(0), make("lin-ucb", by_id(50))
    positions = 1 + (np.arange(20_000) >= on_top)
    teach(agent, rng.integers(50, size=20_000), rng.random(20_000) < 0.03, positions)
    assert agent.scores(np.arange(50)).mean.mean() == pytest.approx(0.03, rel=0.15)


def test_a_constant_added_to_every_reward_changes_no_taste():
    found = []
    for base in (0, 100):
        rng, agent = np.random.default_rng(0), make("neural-ts", by_id(2), visitors=1, hidden=4)
        shown, kinds, lower = rng.integers(2, size=(3, 600))
        clicks = rng.random(600) < np.where(lower, 0.1, 0.4)
        teach(agent, shown, base + clicks, 1 + lower, kinds[:, None])
        offer = agent.encoder(np.array([0, 1, 0, 1]), np.array([[0], [0], [1], [1]]))
        found.append(agent.model.inner.clicks.predict(offer, widths=False).reward - base)
    assert found[1] == pytest.approx(found[0], abs=0.01)


def test_a_users_network_gets_the_features_alone_though_two_items_share_them(tmp_path):
    catalogue, module = Catalogue(["a", "b", "c"], [[1, 2], [1, 2], [0, 1]]), torch.nn.Linear(2, 4)
    agent, shown = make("cnn-ucb", catalogue, network=module, adaptive=False), np.arange(60) % 3
    teach(agent, shown, shown == 1)
    assert np.diff(agent.scores([0, 1]).mean) > 0.3
    agent.save(tmp_path / "agent")
    loaded = agents.load(tmp_path / "agent", network=module)
    assert np.array_equal(loaded.scores([0, 1]), agent.scores([0, 1]))


@pytest.mark.parametrize("layout", ["context", "arms"])
def test_looks_are_cached_only_for_items_without_a_record(toy, layout):
    game = toy(layout)
    agent = game.agent("neural-ts", hidden=4, early_steps=0.1, late_steps=0.1)
    arms, winners = game.batch(320)
    agent.observe_batch(arms, 0 * winners, winners == 0)
    assert not agent.model.inner.clicks._new_looks
