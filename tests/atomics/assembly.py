"""Checks the table of atomics against the PTX or AMD assembly that the compiler emits for probe.cu."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SKIPPED = 4
OPERATIONS = "load store exchange compare_exchange add sub mul div min max and or xor modify".split()
METHODS = ["native", "cas", "componentwise"]
PROBE = r"_Z\d+probeILi(\d+)ELi(\d+)ELi(\d+)ELi(\d+)E\w+"


def compile_probes(options, folder):
    cuda = options.architecture.startswith("sm_")
    config = (HERE.parents[1] / "backends/machine/config.hpp.in").read_text()
    for name in ["BACKEND_CUDA" if cuda else "BACKEND_HIP"] + ["USE_KOKKOS"] * bool(options.kokkos):
        config = config.replace(f"#cmakedefine01 ADJOIN_{name}", f"#define ADJOIN_{name} 1")
    config = re.sub(r"#cmakedefine01 (\w+)", r"#define \1 0", config)
    config = config.replace(
        "@adjoin_architecture_code@", options.architecture[3:] if cuda else "0x" + options.architecture[3:]
    )
    config = config.replace("@adjoin_subgroup_width@", "64" if options.architecture.startswith("gfx9") else "32")
    (folder / "adjoin").mkdir()
    (folder / "adjoin/config.hpp").write_text(config)
    for layer in ("core", "backends", "ad"):
        (folder / "adjoin" / layer).symlink_to(HERE.parents[1] / layer)
    if cuda:
        flags = [f"-arch={options.architecture}", "--expt-relaxed-constexpr", "--extended-lambda", "-ptx"]
        flags += ["-Xcompiler", "-fopenmp"] * bool(options.kokkos)
    else:
        flags = ["-x", "hip", f"--offload-arch={options.architecture}", "--cuda-device-only", "-S", "-w"]
    includes = [f"-I{path}" for path in (folder, *options.kokkos)]
    output = folder / "probe.s"
    subprocess.run(
        [options.compiler, "-std=c++20", "-O2", *includes, *flags, HERE / "probe.cu", "-o", output],
        check=True,
        env=os.environ | {"HIP_PLATFORM": "amd"},  # Otherwise hipcc may hand the file to nvcc.
    )
    return output.read_text()


def loops_back(body, after):
    """Whether a branch that follows the position jumps to a label before it."""
    labels = set(re.findall(r"^([$.]\w+):", body[:after], re.M))
    return bool(labels & set(re.findall(r"(?:bra(?:\.uni)?|s_c?branch\w*)\s+([$.]\w+)", body[after:])))


def ptx_instruction(kind, size, operation):
    if operation in ("load", "store"):
        return rf"\b{operation[0]}{'d' if operation == 'load' else 't'}\.(relaxed|volatile)"
    name = {"exchange": "exch", "compare_exchange": "cas", "sub": "add"}.get(operation, operation)
    width = rf"[bsu]{8 * size}"
    if name == "add" and kind > 0:
        width = {1: f"f{8 * size}", 2: "bf16", 3: rf"v{size // 4}\.f32"}[kind]
    return rf"\b(atom|red)[.\w]*\.{name}[.\w]*\.{width}\b"


def amd_instruction(kind, size, operation):
    if operation in ("load", "store"):
        return rf"(global|flat)_{operation}_\w+ .*(glc|sc1)" if operation == "load" else r"(global|flat)_store_"
    name = {"exchange": "swap", "compare_exchange": "cmpswap", "sub": "add", "min": "[su]?min", "max": "[su]?max"}.get(
        operation, operation
    )
    if name == "add" and kind > 0:
        return rf"(global|flat)_atomic_add_f{8 * size}"
    return rf"(global|flat)_atomic_{name}" + (r"_(x2|[biu]64)\b" if size == 8 else r"(_[biu]32)?\s")


def fault_in(body, cuda, kind, size, operation, method):
    atomics = list(re.finditer(r"\b(atom|red)\.[.\w]+" if cuda else r"(global|flat)_atomic_\w+", body))
    swaps = [match for match in atomics if re.search(r"\.cas|cmpswap", match.group())]
    if method == "componentwise":
        return None if len(atomics) >= 2 else "fewer than two atomics"
    if method == "cas":
        if not swaps or len(swaps) != len(atomics):
            return "atomics other than compare-and-swap, or none"
        return None if any(loops_back(body, swap.end()) for swap in swaps) else "no loop"
    found = re.search((ptx_instruction if cuda else amd_instruction)(kind, size, operation), body)
    if not found:
        return "no such instruction"
    return "a loop" if any(loops_back(body, swap.end()) for swap in swaps) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler")
    parser.add_argument("architecture", help="such as sm_90 or gfx90a")
    parser.add_argument("--kokkos", action="append", default=[], help="an include folder of a Kokkos with this backend")
    options = parser.parse_args()
    if not shutil.which(options.compiler):
        print(f"skipped: there is no {options.compiler}")
        return SKIPPED
    with tempfile.TemporaryDirectory() as folder:
        assembly = compile_probes(options, Path(folder))
    cuda = options.architecture.startswith("sm_")
    pattern = rf"\.entry ({PROBE})\((.*?)(?=\.entry |\Z)" if cuda else rf"^({PROBE}):(.*?)^\.Lfunc_end"
    kernels = re.findall(pattern, assembly, re.S | re.M)
    faults = 0
    for name, kind, size, operation, method, body in kernels:
        claim = OPERATIONS[int(operation)], METHODS[int(method)]
        if fault := fault_in(body, cuda, int(kind), int(size), *claim):
            faults += 1
            print(f"{name}: the table says {claim}, and the assembly has {fault}")
    print(f"{options.architecture}: {len(kernels) - faults} of {len(kernels)} entries are true")
    return 1 if faults or len(kernels) < 180 else 0


if __name__ == "__main__":
    sys.exit(main())
