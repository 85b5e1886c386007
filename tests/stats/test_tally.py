import json

import numpy as np
import pytest
from hypothesis import given, strategies as st

from jaxbandit.stats.tally import Block, Tally

RANDOM = np.random.default_rng(0)
KINDS, ARM_PULLS = RANDOM.integers(0, 3, 200), RANDOM.integers(1, 10**8, (200, 3), dtype=np.int32)
BLOCK = Block(1000, KINDS == 1, KINDS == 2, ARM_PULLS.sum(axis=1), arm_pulls=ARM_PULLS)


@given(st.integers(0, 200))
def test_a_tally_is_the_same_however_the_trials_are_split(cut):
    assert Tally.of(BLOCK[cut:]) + Tally.of(BLOCK[:cut]) == Tally.of(BLOCK)


def test_figures_match_numpy():
    tally = Tally.of(BLOCK)
    assert (tally.errors, tally.censored) == (np.sum(KINDS == 1), np.sum(KINDS == 2))
    assert tally.failing_trials == tuple(1000 + np.flatnonzero(KINDS == 1)[:10])
    assert tally.mean_pulls == pytest.approx(BLOCK.pulls.mean())
    assert tally.pulls_standard_error == pytest.approx(BLOCK.pulls.std(ddof=1) / np.sqrt(200))
    assert sum(tally.histogram.values()) == 200


def test_totals_past_64_bits_stay_exact_through_json():
    never = np.zeros(3, bool)
    tally = Tally.of(Block(0, never, never, np.array([0, 1, 2]), pulls_offset=10**25, pulls_unit=-1))
    assert tally.pulls == 3 * 10**25 - 3
    assert tally.pulls_standard_error == pytest.approx(3**-0.5)
    assert Tally.from_json(json.loads(json.dumps(tally.to_json()))) == tally
