# shellcheck shell=bash disable=SC2034
# The files that the linters and formatters cover. Source it from the top of the work tree.

mapfile -t C_FILES < <(find src test tools -name '*.[ch]' | sort)
mapfile -t SHELL_FILES < <(find docker test tools -name '*.sh' | sort)
SHELL_FILES+=(.ci/run debian/tests/installcheck)
mapfile -t TYPED_PYTHON_FILES < <(
	find test tools -name '*.py' ! -name 'test_*.py' ! -name conftest.py | sort
)
