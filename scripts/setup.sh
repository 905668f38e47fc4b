# shellcheck shell=bash
# Sourced by the other scripts. Finds or installs what a build needs, and configures build/openmp.
#
# Catch2 and Kokkos are the user's, or else the system's. Debian 12 has neither Catch2 v3 nor a Kokkos with OpenMP, so on
# Debian they are then unpacked from other suites into build/deps, which needs no root and leaves apt's set-up alone.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$root/build/deps
python=$deps/python/bin/python
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() { printf 'adjoin: %s\n' "$*" >&2; }

# Runs a command with its output held back unless it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

source "$root/scripts/packages.sh"

kokkos_versions=(4.7 6)  # The least, and the first that is too new.

# The address of the Debian mirror that this machine uses.
debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 2>/dev/null |
    awk '$1 !~ /security/ && $1 ~ /^(bookworm|trixie|forky|sid|oldstable|stable|testing|unstable)$/ { print $2; exit }' | grep .
}

# suite_apt SUITE COMMAND ARGUMENT...: apt-get or apt-cache on one suite, with private state and signature checks on.
suite_apt() {
  local state=$deps/apt/$1 suite=$1 command=$2 mirror
  shift 2
  local options=(-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state/cache"
    -o "APT::Sandbox::User=$(id -un)" -o APT::Update::Error-Mode=any)
  if [[ ! -e $state/updated ]]; then
    mirror=$(debian_mirror) || { say "apt knows no Debian mirror"; return 1; }
    mkdir -p "$state/lists/partial" "$state/cache"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
    quietly apt-get "${options[@]}" update && touch "$state/updated" || return 1
  fi
  "$command" "${options[@]}" "$@"
}

# unpack SUITE FOLDER PACKAGE...
unpack() {
  local suite=$1 folder=$2 downloads=$deps/apt/downloads file
  shift 2
  rm -rf "$downloads" && mkdir -p "$downloads" "$folder" || return 1
  (cd "$downloads" && quietly suite_apt "$suite" apt-get download "$@") || return 1
  for file in "$downloads"/*.deb; do dpkg -x "$file" "$folder" || return 1; done
  rm -rf "$downloads"
}

# Debian's Kokkos is built against a newer C library than Debian 12's. Programs that link it are given that library and
# its dynamic linker, from a folder of their own.
lend_runtime_libraries() {
  local prefix=$1 config=$2 libraries linker licence
  licence=$(suite_apt unstable apt-cache depends libgomp1 | grep -o 'gcc-[0-9]*-base' | head -n 1)
  unpack unstable "$prefix/runtime" libc6 libstdc++6 libgomp1 libgcc-s1 "$licence" || return 1
  libraries=$(dirname "$(find "$prefix/runtime" -name libc.so.6 | head -n 1)")
  linker=$(find "$libraries" -maxdepth 1 -type f -name 'ld*.so*' | head -n 1)
  cat >>"$config" <<CMAKE
set_property(TARGET Kokkos::kokkoscore APPEND PROPERTY INTERFACE_LINK_OPTIONS
  "LINKER:--dynamic-linker=$linker" "LINKER:--disable-new-dtags" "LINKER:-rpath,$libraries:${config%/cmake/*}" "LINKER:--allow-shlib-undefined")
list(APPEND ADJOIN_DETAIL_FETCHED_LIBRARIES "$libraries")
list(APPEND ADJOIN_DETAIL_FETCHED_LICENCES "$prefix/runtime/usr/share/doc/")
set(ADJOIN_DETAIL_FETCHED_LINKER "$linker")
CMAKE
}

fetch_kokkos() {
  local prefix=$deps/kokkos version library config
  [[ -e $prefix/ready && $(<"$prefix/ready") == "$prefix" ]] && return
  rm -rf "$prefix" "$deps/apt/unstable"
  version=$(suite_apt unstable apt-cache show libkokkos-dev | sed -n 's/^Version: //p' | sort --version-sort | tail -n 1)
  if ! is_within "$version" "${kokkos_versions[@]}"; then
    say "Debian unstable has Kokkos ${version:-of no version}, and Adjoin takes from ${kokkos_versions[0]} to before ${kokkos_versions[1]}"
    return 1
  fi
  say "fetching Kokkos $version from Debian unstable into ${prefix#"$root"/}"
  library=$(suite_apt unstable apt-cache depends libkokkos-dev | grep -o 'libkokkos[0-9][0-9.]*' | head -n 1)
  [[ $library ]] && unpack unstable "$prefix" libkokkos-dev "$library" || return 1
  config=$(find "$prefix" -name KokkosConfig.cmake)
  # The package names its headers by absolute path, and two header-only archives that it does not ship.
  sed -i "s|\"/usr/include/kokkos\"|\"$prefix/usr/include/kokkos\"|" "${config%/*}/KokkosTargets.cmake" || return 1
  printf '!<arch>\n' | tee "${config%/cmake/*}"/libkokkos{algorithms,simd}.a >/dev/null
  # An installation takes copies of these.
  printf '%s\n' "set(ADJOIN_DETAIL_FETCHED_LIBRARIES \"${config%/cmake/*}\")" \
    "set(ADJOIN_DETAIL_FETCHED_LICENCES \"$prefix/usr/share/doc/\")" >>"$config"
  if ldd "${config%/cmake/*}/libkokkoscore.so" 2>&1 | grep 'not found' >/dev/null; then
    lend_runtime_libraries "$prefix" "$config" || return 1
  fi
  echo "$prefix" >"$prefix/ready"
}

# cmake_finds PACKAGE VERSION [CONDITION]: whether the user has it, by the search that the build would make.
cmake_finds() {
  local probe=$deps/probe
  rm -rf "$probe" && mkdir -p "$probe"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(probe CXX)' "find_package($1 REQUIRED)" \
    "if($1_VERSION VERSION_LESS $2 OR NOT (${3:-TRUE}))" 'message(FATAL_ERROR unsuitable)' 'endif()' >"$probe/CMakeLists.txt"
  cmake -S "$probe" -B "$probe/build" -G Ninja >/dev/null 2>&1
}

finds_kokkos() {
  cmake_finds Kokkos "${kokkos_versions[0]}" \
    "Kokkos_VERSION VERSION_LESS ${kokkos_versions[1]} AND Kokkos_ENABLE_OPENMP AND NOT Kokkos_ENABLE_CUDA AND NOT Kokkos_ENABLE_HIP"
}

# Sets `kokkos_options`: the user's Kokkos, else the system's, else Debian unstable's, else none.
choose_kokkos() {
  if finds_kokkos || { offers "$kokkos_package" "${kokkos_versions[@]}" && install_packages "$kokkos_package" && finds_kokkos; }; then
    say "using the Kokkos that CMake finds"
    kokkos_options=(-UKokkos_DIR -DADJOIN_USE_KOKKOS=ON)
  elif debian_mirror >/dev/null && fetch_kokkos; then
    kokkos_options=("-DKokkos_DIR=$(dirname "$(find "$deps/kokkos" -name KokkosConfig.cmake)")")
  else
    say "no Kokkos with OpenMP could be had, so this build uses the standalone runtime"
    kokkos_options=(-DADJOIN_USE_KOKKOS=OFF)
  fi
}

# Sets `catch_options`.
choose_catch() {
  catch_options=()
  if [[ ! -d $deps/catch2/usr/lib/cmake/Catch2 ]]; then
    cmake_finds Catch2 3 && return
    offers "$catch_package" 3 4 && install_packages "$catch_package" && return
    say "fetching Catch2 v3 from Debian's backports into build/deps/catch2"
    unpack bookworm-backports "$deps/catch2" libcatch2-dev || { say "the tests need Catch2 v3, and it could not be had"; exit 1; }
  fi
  catch_options=("-DCatch2_DIR=$deps/catch2/usr/lib/cmake/Catch2")
}

# install_wheels REQUIREMENT...: into the project's own Python environment.
install_wheels() {
  [[ -x $python ]] || quietly python3 -m venv "$deps/python" || return 1
  quietly "$python" -m pip install --no-cache-dir "$@"
}

# configure_openmp OPTION...
configure_openmp() {
  choose_kokkos
  (cd "$root" && quietly cmake --preset openmp "${kokkos_options[@]}" "$@")
}
