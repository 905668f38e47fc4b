"""adjoin-derive passes a compile command on, and gives clang the flags that matter: launcher.py PROGRAM."""

import json
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

DERIVE = sys.argv.pop(1)
WANTED = "-DADJOIN_DETAIL_GENERATE=1"


class Launcher(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)

    def stand_in(self, name, body=""):
        """A program that notes its arguments."""
        path = self.folder / name
        path.write_text(f"#!/bin/sh\nprintf '%s\\0' \"$@\" > {json.dumps(str(path))}.words\n{body}\n")
        path.chmod(0o755)
        return path

    def words_of(self, name):
        return (self.folder / f"{name}.words").read_text().split("\0")[:-1]

    def run_with(self, flags, clang="", compiler=""):
        command = [DERIVE, self.stand_in("clang", clang), "--", self.stand_in("compiler", compiler), *flags]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, errors="replace", timeout=60)

    def test_flags_of_each_compiler(self):
        (self.folder / "more.rsp").write_text('-I"with a blank" -isystem=/system -DINSIDE=1')
        flags = [
            WANTED,
            "-O3",
            "--options-file",
            "more.rsp",
            "-Xcompiler=-fPIC,-funsigned-char",
            "-arch=sm_90",
            "-Werror",
        ]
        flags += ["-U", "GONE", "-std=c++23", "-MT", "-Dtarget", "-o", "a.o", "-c", "a.cpp"]
        self.assertEqual(self.run_with(flags).returncode, 0)
        self.assertEqual(self.words_of("compiler"), flags)
        kept = [
            "-I",
            "with a blank",
            "-isystem",
            "/system",
            "-D",
            "INSIDE=1",
            "-funsigned-char",
            "-U",
            "GONE",
            "-std=c++23",
        ]
        ending = [*kept, "-M", "-MG", "-Xclang", "-dependency-file", "-Xclang", "-", "a.cpp"]
        self.assertEqual(self.words_of("clang")[-len(ending) :], ending)

    def test_a_crash_of_clang_leaves_the_file_to_the_tape(self):
        (self.folder / "a.o.adjoints.hpp").write_text("stale")
        result = self.run_with([WANTED, "-o", "a.o", "-c", "a.cpp"], clang="kill -SEGV $$")
        self.assertEqual(result.returncode, 0)
        self.assertIn("a.cpp: note: adjoin: the adjoints of this file are left to the tape", result.stderr)
        self.assertFalse((self.folder / "a.o.adjoints.hpp").exists())

    def test_an_error_in_the_file_is_the_compilers_to_tell(self):
        result = self.run_with([WANTED, "-o", "a.o", "-c", "a.cpp"], clang="exit 1", compiler="echo wrong >&2; exit 3")
        self.assertEqual((result.returncode, result.stderr), (3, "wrong\n"))

    def test_any_command_reaches_the_compiler(self):
        pieces = [
            "",
            " ",
            ",",
            "=",
            "@",
            "'",
            '"',
            "-",
            "-o",
            "-c",
            "-I",
            "-D",
            "-include",
            "-isystem",
            "-Xcompiler",
            "x",
        ]
        pieces += ["--options-file", "-Xclang", "-O", "--sysroot", WANTED, "é"]
        generator = random.Random(1)
        for _ in range(100):
            flags = [
                "".join(generator.choices(pieces, k=generator.choice([1, 1, 2])))
                for _ in range(generator.randrange(1, 12))
            ]
            flags = generator.choice([[], [WANTED, "-o", "a.o", "-c", "a.cpp"]]) + flags
            with self.subTest(flags=flags):
                self.assertEqual(self.run_with(flags, compiler="exit 7").returncode, 7)
                self.assertEqual(self.words_of("compiler"), flags)


unittest.main()
