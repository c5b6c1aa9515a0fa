import copy
import pickle

import pytest
from gymnasium.spaces import Box

from bandit_envs import ArmSpace, BlockSpace, ContextSpace

KINDS = [ArmSpace, BlockSpace, ContextSpace]


@pytest.mark.parametrize("kind", KINDS)
def test_a_space_equals_only_its_own_kind(kind):
    space = kind(0, 1, (2, 2))
    for other in [*KINDS, Box]:
        assert (space == other(0, 1, (2, 2))) == (other(0, 1, (2, 2)) == space) == (other is kind)
    assert space != kind(0, 2, (2, 2))


@pytest.mark.parametrize("kind", KINDS)
def test_copies_keep_their_kind(kind):
    space = kind(0, 1, (2, 2))
    for twin in (copy.deepcopy(space), pickle.loads(pickle.dumps(space))):
        assert repr(twin) == f"{kind.__name__}(0.0, 1.0, (2, 2), float32)"
