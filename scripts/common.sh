# shellcheck shell=bash
# Sourced by the scripts. Moves to the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# install_packages PACKAGE...: those that are missing, from Debian.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian, so make sure that you have the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "sudo is missing; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]/%/ }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "Some package lists could not be updated; going on"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes .venv hold what tests/requirements.txt lists.
install_python_tools() {
  cmp -s tests/requirements.txt .venv/requirements.txt && .venv/bin/python -c '' && return
  install_packages python3 python3-venv
  local python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "the tests need Python 3.11 or newer; name one in \$PYTHON"
  say "Installing tests/requirements.txt into .venv"
  "$python" -m venv --clear .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r tests/requirements.txt
  cp tests/requirements.txt .venv/
}

# configure FOLDER [CMAKE_OPTION]...: KILN_WERROR=ON in the environment makes warnings errors.
configure() {
  install_packages gcc g++ make cmake pkgconf llvm-19-dev libhwloc-dev libxxhash-dev libzip-dev \
    libjansson-dev libcmocka-dev libbenchmark-dev libdlpack-dev libopenblas0-serial python3-dev \
    libhiredis-dev libcurl4-openssl-dev libsodium-dev
  cmake -B "$1" --log-level=WARNING -DKILN_WERROR="${KILN_WERROR:-OFF}" "${@:2}"
}

# build FOLDER [CMAKE_BUILD_OPTION]...
build() {
  say "Building in $1/"
  cmake --build "$1" --parallel "$(nproc)" "${@:2}"
}

# run_c_tests FOLDER [CTEST_OPTION]...
run_c_tests() {
  say "Running the C tests in $1/"
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

# run_python_tests FOLDER [PYTEST_OPTION]...
run_python_tests() {
  say "Running the Python tests on $1/"
  KILN=$1/kiln .venv/bin/pytest --numprocesses "$(nproc)" --maxprocesses 8 --dist loadfile "${@:2}"
}
