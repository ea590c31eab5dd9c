# Goals that install what they need first, and so work on a machine with no PostgreSQL.

.PHONY: demo demo-shell test lint format bench bench-soak bench-peers torture torture-avro torture-dead-letters broker fuzz
.PHONY: dist deb image test-packages test-slow test-migrations test-valgrind test-matrix coverage soak
.PHONY: test-ha test-failovers

export PG_CONFIG KAFKA

# The directory of downloads, as in tools/lib/common.sh.
KAFKA_SINK_CACHE ?= $(CURDIR)/build/cache
RIG_PYTHON = PYTHONPATH=$(CURDIR)/test/integration:$(CURDIR)/test $(KAFKA_SINK_CACHE)/venv/bin/python

demo:
	@tools/demo.sh

demo-shell:
	@tools/demo.sh --shell

test:
	@tools/test.sh

# Installs the Debian package, the image, the source archive and a clone; each must send rows.
test-packages:
	@tools/test-packages.sh

# The tests that take minutes or gigabytes.
test-slow:
	@tools/install-deps.sh test
	@$(KAFKA_SINK_CACHE)/venv/bin/pytest --verbose -m slow

# pg_regress and the main delivery tests, with the server under Valgrind.
test-valgrind:
	@tools/valgrind.sh $(VALGRIND_TESTS)

test-matrix:
	@tools/matrix.sh $(MATRIX)

# Sinks under real Patroni. HA=--brief is the short form.
test-ha:
	@tools/ha.sh $(HA)

coverage:
	@tools/coverage.sh

# Twenty sinks for half an hour.
soak:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) test/many_sinks.py $(SOAK_ARGS)

dist:
	@tools/dist.sh

deb:
	@tools/deb.sh

# The extension image for CloudNativePG.
image:
	@tools/image.sh

lint:
	@tools/test.sh lint

format:
	@tools/format.sh

fuzz:
	@tools/fuzz.sh $(FUZZ)

bench:
	@tools/install-deps.sh bench
	@$(RIG_PYTHON) test/bench/run.py $(BENCH_ARGS)

bench-soak:
	@tools/install-deps.sh bench
	@$(RIG_PYTHON) test/bench/soak.py $(BENCH_ARGS)

# Beside Debezium, wal2json and decoding alone. BENCH_ARGS=--help lists the settings.
bench-peers:
	@tools/install-deps.sh bench
	@$(RIG_PYTHON) -m bench.peers $(BENCH_ARGS)

# Faults under load, then a check of every row. TORTURE_ARGS=--help lists the settings.
torture:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m torture $(TORTURE_ARGS)

# The same for Avro with zstd, with faults of the schema registry too.
torture-avro:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m torture.avro $(TORTURE_ARGS)

# And with one row in a hundred bad.
torture-dead-letters:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m torture.dead_letters $(TORTURE_ARGS)

# Random migrations and faults against mirrors. MIGRATIONS_ARGS=--help lists the settings.
test-migrations:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m migrations $(MIGRATIONS_ARGS)

# Seeded failovers in a cluster of three. FAILOVERS_ARGS=--help lists the settings.
test-failovers:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m failovers $(FAILOVERS_ARGS)

# A broker in the foreground, for many runs of pytest to share.
broker:
	@tools/install-deps.sh test
	@$(RIG_PYTHON) -m rig $(PORT)
