"""What the scripts install or name on other systems, whose package managers are stood in for by shell functions."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SETUP = Path(__file__).parents[2] / "scripts/setup.sh"

UBUNTU = """
dpkg-query() { return 1; }
apt-get() { [[ $1 == install ]] && echo "apt-get $*" >&3 || true; }
apt-cache() {
  case $2 in
    libcatch2-dev) echo "  Candidate: 3.4.0-1build1" ;;
    libkokkos-dev) echo "  Candidate: 4.2.01-1" ;;
    llvm-20-dev) echo "  Candidate: 1:20.1.2-0ubuntu1" ;;
    *) echo "  Candidate: (none)" ;;
  esac
}
"""
FEDORA = """
rpm() { return 1; }
dnf() {
  if [[ $1 == install ]]; then echo "dnf $*" >&3; elif [[ ${!#} == catch-devel ]]; then echo 3.8.1; else echo 5.0.0; fi
}
"""


def run(system, commands, user=0):
    """Only the tools that every system has are on the path, and CMake finds nothing."""
    with tempfile.TemporaryDirectory() as folder:
        for tool in ("dirname", "nproc", "sed", "sort", "head", "tail", "awk", "grep", "rm"):
            (Path(folder) / tool).symlink_to(shutil.which(tool))
        script = f"""set -euo pipefail; exec 3>&1 2>&1; id() {{ echo {user}; }}; {system}
            source "$0"; deps=$PATH/deps; cmake_finds() {{ return 1; }}; {commands}"""
        finished = subprocess.run(
            [shutil.which("bash"), "-c", script, SETUP], env={"PATH": folder}, stdout=subprocess.PIPE, text=True
        )
    return finished.returncode, finished.stdout


class Scripts(unittest.TestCase):
    def test_ubuntu(self):
        status, output = run(UBUNTU, 'install_generator; choose_catch; choose_kokkos; echo "${kokkos_options[@]}"')
        self.assertEqual(status, 0, output)
        self.assertRegex(output, "(?s)apt-get install .*llvm-20-dev.*apt-get install .*libcatch2-dev.*USE_KOKKOS=OFF")
        self.assertNotIn("libkokkos-dev", output)

    def test_fedora(self):
        status, output = run(FEDORA, 'install_packages "${build_packages[@]}"; choose_catch; choose_kokkos')
        self.assertEqual(status, 0, output)
        self.assertRegex(output, "(?s)dnf install -y gcc-c.*dnf install -y catch-devel.*dnf install -y kokkos-devel")

    def test_without_root_the_packages_are_named(self):
        for system, words in ((UBUNTU, "sudo apt-get install libcatch2-dev"), (FEDORA, "sudo dnf install catch-devel")):
            status, output = run(system, "choose_catch", user=1000)
            self.assertEqual(status, 1)
            self.assertIn(words, output)

    def test_kokkos_is_taken_only_in_the_versions_that_are_supported(self):
        for version, words in (
            ("6.0.0-1", "has Kokkos 6.0.0-1"),
            ("4.6.02-1", "has Kokkos 4.6"),
            ("5.10.1-1", "fetching"),
        ):
            _, output = run(UBUNTU, f"suite_apt() {{ echo Version: {version}; }}; fetch_kokkos")
            self.assertIn(words, output)


unittest.main()
