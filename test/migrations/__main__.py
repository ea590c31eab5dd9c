"""`make test-migrations`."""

import sys

from migrations.arena import Setup
from migrations.episode import play
from rig.episodes import Episodes

MIGRATIONS = Episodes(
    steps="migrations",
    description="Runs random migrations and faults against mirrors, and checks their topics.",
    default_steps=10_000,
    steps_per_episode=200,
    default_jobs=4,
    play=play,
    describe=Setup.of_seed,
)
sys.exit(MIGRATIONS.main())
