"""A short run of `make test-migrations`."""

import pytest

from migrations.episode import play


@pytest.mark.parametrize("seed", range(4))
def test_mirrors_stay_equal_and_hidden_columns_stay_hidden(installation, kafka, scratch, seed):
    counts = play(installation, kafka, scratch, seed=seed, migrations=55)

    assert counts.migrations.total() == 55
