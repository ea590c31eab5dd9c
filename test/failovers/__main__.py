"""`make test-failovers`."""

import sys

from failovers.episode import describe, play
from rig.episodes import Episodes

FAILOVERS = Episodes(
    steps="failovers",
    description="Fails a cluster over at random under load, and checks the sinks' topics.",
    default_steps=100,
    steps_per_episode=10,
    default_jobs=2,
    play=play,
    describe=describe,
)
sys.exit(FAILOVERS.main())
