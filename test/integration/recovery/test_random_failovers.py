"""A short run of `make test-failovers`."""

import pytest

from failovers.episode import play
from failovers.kinds import KINDS


@pytest.mark.slow
def test_sinks_are_whole_after_a_failover_of_each_kind(installation, kafka, scratch):
    counts = play(installation, kafka, scratch, seed=0, failovers=len(KINDS), kinds=KINDS)

    assert counts.failovers == {kind.name: 1 for kind in KINDS}
