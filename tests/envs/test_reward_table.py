import gymnasium as gym
import numpy as np
import pytest

import agents

ADS = "Ad 1,Ad 2,Ad 3\n1,0,0\n0,0,1\n0,0,1\n0,1,1\n"
JOKES = "id,age,j1,j2,j3\n1,20,-3.5,99,4\n2,40,2,1.5,99\n3,99,99,99,99\n4,60,0,8,-1\n"


@pytest.fixture
def make(tmp_path):
    def from_text(text, **options):
        (path := tmp_path / "table.csv").write_text(text)
        return gym.make("RewardTableBandit-v0", path=path, **options)

    return from_text


def always(env, arm):
    return list(agents.play(env, None, seed=0, resume=[arm] * env.unwrapped.rounds))


def test_without_context_rewards_are_cells_and_regret_is_in_the_columns_means(make):
    env = make(ADS)
    assert env.unwrapped.classes == ["Ad 1", "Ad 2", "Ad 3"]
    rounds = always(env, 0)
    assert sorted(played.reward for played in rounds) == [0, 0, 0, 1]
    assert {(r.regret, r.info["best_action"], r.mask, *r.arms) for r in rounds} == {
        (0.5, 2, None, 1)
    }


@pytest.mark.parametrize("rewards", ["J*", ["j1", "j2", "j3"], range(2, 5), [-3, -2, -1]])
def test_with_context_regret_is_against_the_rows_best_arm_that_has_a_reward(make, rewards):
    with pytest.warns(UserWarning, match="left out 1 rows with no reward"):
        env = make(JOKES, rewards=rewards, missing=99)
    seen = sorted((r.arms[0], r.reward, r.regret, *r.mask) for r in always(env, 0))
    spread = 1.5**0.5
    expected = [(-spread, -3.5, 7.5, 1, 0, 1), (0, 2, 0, 1, 1, 0), (spread, 0, 8, 1, 1, 1)]
    np.testing.assert_allclose(seen, expected, atol=1e-6)
    with pytest.raises(ValueError, match="arm 1 has no reward in this row"):
        always(env, 1)


def test_another_table_is_read_like_the_one_that_an_agent_learnt(make):
    env = make("town,a,b\n" + "Rome,1,0\nOslo,0,1\n" * 10, rewards=["a", "b"])
    agent = agents.make("lin-ucb", env.observation_space, env.action_space, seed=0)
    agents.run_episode(env, agent, seed=0)
    other = make("b,a,town\n1,0,Oslo\n0,1,Rome\n", like=agent)
    assert agents.run_episode(other, agent, seed=0, learn=False).rewards.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ADS, {"rewards": "Ad 1"}, "two or more different columns"),
        (ADS, {"rewards": ["Ad *", 0]}, "two or more different columns"),
        (ADS, {"rewards": "Banner *"}, r"has no column 'Banner \*'"),
        ("town,a,b\nRome,1,0\nOslo,0,1\n", {}, "'Rome' is not a number; name the arms' columns"),
        ("a,b,c\n1,,0\n0,,1\n", {}, "'b' holds no reward"),
    ],
)
def test_mistakes_are_named(make, text, options, message):
    with pytest.raises(ValueError, match=message):
        make(text, **options)


def test_missing_is_for_rewards_only_and_truth_values_are_rewards(make):
    env = make("age,a,b\n99,True,99\n19,False,1\n", rewards=["a", "b"], missing=99)
    seen = sorted((*r.arms, r.reward, *r.mask) for r in always(env, 0))
    assert seen == [(-1, 0, True, True), (1, 1, True, False)]


def test_a_count_or_an_id_does_not_pass_for_an_arm(make):
    with pytest.warns(UserWarning, match=r"took \['#0'\] for arms, though wholly outside"):
        make("74,-7.8,8.8,99\n100,4.1,-0.3,6.4\n36,99,9.0,-9.6\n", missing=99)
    with pytest.raises(ValueError, match="'user_id' seems to be no arm"):
        make("user_id,a,b\n7,1,0\n3,0,1\n")


def test_rewards_keep_their_decimal_mark(make):
    like = make("a\tb\n1.200\t0,5\n3\t9\n").observation_space
    assert {r.reward for r in always(make("a\tb\n1.200\t1\n2.400\t2\n", like=like), 0)} == {
        1200,
        2400,
    }
