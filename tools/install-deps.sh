#!/usr/bin/env bash
# Says what a task needs that this machine lacks, and installs it.
#
# Usage: tools/install-deps.sh {build|deb|image|image-files|packages|demo|lint|test|ha|coverage|fuzz|valgrind|bench}
#
# System packages come from apt. Python packages and the jars of Kafka and Debezium go into a cache
# directory, which is build/cache unless KAFKA_SINK_CACHE names another. No cluster is created,
# started or changed.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"

NO_START_POLICY=/usr/sbin/policy-rc.d
NO_CLUSTER_SETTING=/etc/postgresql-common/createcluster.d/kafka_sink-no-cluster.conf

# Patroni runs as the server's user, who may be unable to reach any other Python.
SYSTEM_PYTHON=/usr/bin/python3

missing=()
temporary_files=()

# Usage: need PACKAGE COMMAND...; the package is missing if the command fails. Asking the machine
# instead of dpkg also accepts what was installed by other means.
need() {
	"${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_header() {
	echo "#include <$1>" | gcc -E -
}

has_server_file() {
	[[ -e $("$PG_CONFIG" "$1")/$2 ]]
}

# The major version that the packages must match, if the machine has one already.
server_version() {
	if have "$PG_CONFIG"; then
		server_major_version
	elif [[ -d /usr/lib/postgresql ]]; then
		find /usr/lib/postgresql -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -V | tail -n 1
	fi
}

check_build() {
	need gcc have gcc
	need make have make
	need libc6-dev has_header stdio.h
	need pkg-config have pkg-config
	need "postgresql-server-dev-${version:-all}" has_server_file --includedir-server postgres.h
	need libkrb5-dev has_header gssapi/gssapi.h
	need libicu-dev has_header unicode/ucol.h
	need librdkafka-dev has_header librdkafka/rdkafka.h
	need libavro-dev has_header avro.h
	need libjansson-dev has_header jansson.h
	need libcurl4-openssl-dev has_header curl/curl.h
	need libssl-dev has_header openssl/ssl.h
	need zlib1g-dev has_header zlib.h
	need libsnappy-dev has_header snappy-c.h
	need liblz4-dev has_header lz4frame.h
	need libzstd-dev has_header zstd.h
}

check_demo() {
	check_build
	need "postgresql${version:+-$version}" has_server_file --bindir postgres
	need rsync have rsync
	need util-linux have setpriv
}

check_deb() {
	check_build
	need rsync have rsync
	need dpkg-dev have dpkg-buildpackage
	need build-essential test -d /usr/share/build-essential
	need debhelper have dh
	need postgresql-server-dev-all test -d /usr/share/doc/postgresql-server-dev-all
}

check_image_files() {
	check_build
	need rsync have rsync
	need patchelf have patchelf
}

check_umoci() {
	need umoci have umoci
}

check_lintian() {
	need lintian have lintian
}

check_python() {
	need python3-venv python3 -c 'import ensurepip, venv'
	need ca-certificates test -d /etc/ssl/certs
}

check_kafka() {
	need default-jre-headless have java
	need maven have mvn
}

check_registry() {
	need openssl have openssl
	need protobuf-compiler have protoc
	need libprotobuf-dev test -e /usr/include/google/protobuf/timestamp.proto
}

check_linters() {
	need clang-format have clang-format
	need clang-tidy have clang-tidy
	need shellcheck have shellcheck
}

has_libfuzzer() {
	compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*"
}

check_fuzz() {
	check_build
	need rsync have rsync
	need clang have clang
	need libclang-rt-dev has_libfuzzer
}

check_coverage() {
	check_fuzz
	need llvm have llvm-cov
}

check_valgrind() {
	need valgrind have valgrind
}

check_monitoring() {
	need prometheus have promtool
	need prometheus-postgres-exporter have prometheus-postgres-exporter
}

check_patroni() {
	need python3-venv "$SYSTEM_PYTHON" -c 'import ensurepip, venv'
	need etcd-server have etcd
}

check_kcat() {
	need kcat have kcat
}

# Debian's package is of no use to a server from elsewhere, such as those of tools/matrix.sh.
check_partman() {
	[[ $("$PG_CONFIG" --bindir) == /usr/lib/postgresql/* ]] || return 0
	need "postgresql-$version-partman" has_server_file --sharedir extension/pg_partman.control
}

check_references() {
	check_kcat
	need "postgresql-${version:-NN}-wal2json" has_server_file --pkglibdir wal2json.so
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# Usage: write_temporary_file PATH TEXT; a file that exists is the administrator's, and stays.
write_temporary_file() {
	[[ ! -e $1 ]] || return 0
	temporary_files+=("$1")
	as_root mkdir -p "${1%/*}"
	printf '%s\n' "$2" | as_root tee "$1" >/dev/null
	as_root chmod 755 "$1"
}

remove_temporary_files() {
	if ((${#temporary_files[@]} > 0)); then
		as_root rm -f "${temporary_files[@]}"
	fi
	temporary_files=()
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get --yes -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 "$@" </dev/null >&2
}

# The tests need only the programs, which must not begin to listen at the next boot.
disable_services() {
	local package

	have systemctl || return 0
	for package in "${missing[@]}"; do
		case $package in
		prometheus*) as_root systemctl --quiet disable "$package" || true ;;
		etcd-server) as_root systemctl --quiet disable etcd || true ;;
		esac
	done
}

# Usage: install_packages CHECK...
install_packages() {
	local check

	missing=()
	version=$(server_version)
	for check in "$@"; do
		"check_$check"
	done
	((${#missing[@]} > 0)) || return 0

	say "These packages are missing: ${missing[*]}"
	have apt-get || die "there is no apt here; install the equivalents of those Debian packages"
	((EUID == 0)) || have sudo ||
		die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
	say "Installing them with apt-get"

	# Left alone, Debian's packages of servers start them, and PostgreSQL's create a cluster.
	trap remove_temporary_files EXIT
	if [[ ${missing[*]} =~ postgresql|prometheus|etcd ]]; then
		write_temporary_file "$NO_START_POLICY" $'#!/bin/sh\nexit 101'
		write_temporary_file "$NO_CLUSTER_SETTING" 'create_main_cluster = false'
	fi
	apt_get update || say "Some package lists could not be updated; trying with the others"
	apt_get install --no-install-recommends --no-upgrade "${missing[@]}"
	disable_services
	remove_temporary_files
}

lock_cache() {
	mkdir -p "$CACHE"
	exec 9>"$CACHE/lock"
	flock 9
}

# Usage: install_environment REQUIREMENTS DIRECTORY PYTHON
#
# Each download keeps a copy of the file that specified it, written last, to tell when it is stale.
install_environment() {
	local wanted=$ROOT/$1

	! cmp --silent "$wanted" "$2/requirements.txt" || return 0
	say "Installing the Python packages of $1 into $2"
	"$3" -m venv "$2"
	"$2/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
	cp "$wanted" "$2/requirements.txt"
}

install_python_packages() {
	install_environment test/requirements.txt "$VENV" python3
}

# Usage: install_jars NAME; those of test/NAME/pom.xml go into the cache's directory of that name.
install_jars() {
	local wanted=$ROOT/test/$1/pom.xml jars=$CACHE/$1

	! cmp --silent "$wanted" "$jars/pom.xml" || return 0
	say "Fetching the jars of test/$1/pom.xml with Maven into $jars"
	rm -rf "$jars"
	mvn --batch-mode --quiet --file "$wanted" dependency:copy-dependencies \
		-DoutputDirectory="$jars" >&2
	cp "$wanted" "$jars/pom.xml"
}

install_apicurio() {
	local wanted=$ROOT/test/apicurio/pom.xml
	local home=$CACHE/apicurio

	! cmp --silent "$wanted" "$home/pom.xml" || return 0
	say "Fetching Apicurio Registry with Maven into $home"
	rm -rf "$home"
	mvn --batch-mode --quiet --file "$wanted" dependency:copy -DoutputDirectory="$home" >&2
	tar --extract --no-same-owner --directory="$home" --file="$(echo "$home"/*.tar.gz)"
	rm "$home"/*.tar.gz
	cp "$wanted" "$home/pom.xml"
}

case ${1:-} in
build | deb | demo | coverage | fuzz)
	install_packages "$1"
	;;
image-files)
	install_packages image_files
	;;
image)
	install_packages image_files umoci
	;;
packages)
	install_packages deb image_files umoci lintian
	;;
lint)
	install_packages demo python linters
	lock_cache
	install_python_packages
	;;
test)
	# Two rounds, since pg_partman's package is named after the server that the first one installs.
	install_packages demo python linters kafka registry monitoring kcat
	install_packages partman
	lock_cache
	install_python_packages
	install_jars kafka
	install_jars debezium
	install_apicurio
	;;
ha)
	install_packages demo python kafka patroni
	lock_cache
	install_python_packages
	install_environment test/patroni/requirements.txt "$CACHE/patroni" "$SYSTEM_PYTHON"
	install_jars kafka
	;;
valgrind)
	install_packages demo python kafka registry kcat valgrind
	lock_cache
	install_python_packages
	install_jars kafka
	;;
bench)
	# Two rounds, since wal2json's package is named after the server that the first one installs.
	install_packages demo python kafka
	install_packages references
	lock_cache
	install_python_packages
	install_jars kafka
	install_jars debezium
	;;
*)
	die "usage: tools/install-deps.sh {build|deb|image|image-files|packages|demo|lint|test|ha|coverage|fuzz|valgrind|bench}"
	;;
esac
