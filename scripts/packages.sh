# shellcheck shell=bash
# Installs the system's own packages, by apt on Debian and Ubuntu, and by dnf on Fedora. setup.sh sources it.

if command -v dpkg-query >/dev/null; then
  manager=apt-get
  build_packages=(g++ cmake ninja-build libfmt-dev zlib1g-dev libexpat1-dev libcli11-dev nlohmann-json3-dev libnlopt-dev
    libeigen3-dev libfftw3-dev libopenmpi-dev openmpi-bin)
  python_packages=(python3 python3-dev python3-venv)
  catch_package=libcatch2-dev
  kokkos_package=libkokkos-dev
else
  manager=$(command -v dnf >/dev/null && echo dnf || true)
  build_packages=(gcc-c++ cmake ninja-build fmt-devel zlib-ng-compat-devel expat-devel cli11-devel json-devel NLopt-devel
    eigen3-devel fftw-devel)
  python_packages=(python3 python3-devel)
  catch_package=catch-devel
  kokkos_package=kokkos-devel
fi

is_installed() {
  case $manager in
    apt-get) [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]] ;;
    dnf) rpm --quiet -q --whatprovides "$1" ;;
  esac
}

# A new machine has no lists of packages. Without root, those that it has must do.
update_lists() {
  [[ $manager == apt-get && -z ${lists_are_new:-} && $(id -u) == 0 ]] || return 0
  quietly apt-get update && lists_are_new=yes
}

install_packages() {
  if [[ -z $manager ]]; then
    say "this system has neither apt nor dnf, so I count on the equivalents of these being installed: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  if (($(id -u) != 0)); then
    say "packages are missing, and installing them needs root. Run:"
    say "  sudo $manager install ${missing[*]}"
    exit 1
  fi
  say "installing ${missing[*]}"
  update_lists
  case $manager in
    apt-get) DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends "${missing[@]}" ;;
    dnf) quietly dnf install -y "${missing[@]}" ;;
  esac
}

# The version that the system would install, without its epoch, or nothing.
offered_version() {
  case $manager in
    apt-get) LC_ALL=C apt-cache policy "$1" 2>/dev/null | sed -n 's/^ *Candidate: \([0-9]*:\)\{0,1\}\([0-9].*\)/\2/p' ;;
    dnf) dnf --quiet repoquery --latest-limit=1 --queryformat '%{version}\n' "$1" | head -n 1 ;;
  esac
}

# is_within VERSION LEAST BEYOND
is_within() { [[ $1 && $1 != "$3" ]] && printf '%s\n' "$2" "$1" "$3" | sort --version-sort --check=quiet; }

# offers PACKAGE LEAST BEYOND
offers() {
  update_lists
  is_within "$(offered_version "$1")" "$2" "$3"
}

# The adjoint generator takes the newest clang and LLVM that it works with. Without them, adjoints use the tape.
install_generator() {
  local version
  if [[ $manager != apt-get ]]; then
    install_packages clang llvm-devel libomp-devel
    return
  fi
  for version in 22 21 20 19; do
    if is_installed "llvm-$version-dev" || offers "llvm-$version-dev" 19 23; then
      install_packages "clang-$version" "llvm-$version-dev" "libomp-$version-dev"
      return
    fi
  done
  say "this system offers no LLVM from 19 to 22, so adjoints are left to the tape"
}
