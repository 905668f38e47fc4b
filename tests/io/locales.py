"""A program that has set a locale with a decimal comma reads and writes the same numbers."""

import os
import shutil
import subprocess
import sys

from probe import PDB, PROGRAM, STATE, SYSTEM, XYZ, ProbeTest, run, unittest

# A machine may have no locale but C, so the test makes its own.
CHARACTERS = "<code_set_name> ASCII\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n"
NUMBERS = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'


class Locales(ProbeTest):
    def setUp(self):
        numbers = self.write("numbers", NUMBERS)
        command = ["localedef", "--force", "-f", self.write("characters", CHARACTERS), "-i", numbers]
        subprocess.run([*command, numbers.with_name("comma")], capture_output=True)  # It warns of the other categories.
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(("LC_", "LANG"))}
        self.environment |= {"LOCPATH": str(numbers.parent), "LC_NUMERIC": "comma"}

    def localized(self, *arguments):
        command = [PROGRAM, "localized", *arguments]
        finished = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return finished.stdout

    def test_reading(self):
        for command, text in (("frames", XYZ), ("coordinates", PDB), ("coordinates", STATE), ("system", SYSTEM)):
            path = self.write("file", text)
            self.assertEqual(self.localized(command, path), run(command, path).stdout)

    def test_writing(self):
        force = '<Force type="A"><Bonds><Bond k="{}"/></Bonds></Force>'
        text = f'<System type="System" version="1"><Forces>{force}</Forces></System>'
        path = self.write("system.xml", text.format("0.5"))
        self.localized("write", path, path, "A.Bond.k", "1234567.25")
        self.assertEqual(path.read_text(), text.format("1234567.25"))


if not shutil.which("localedef"):
    print("skipped: there is no localedef")
    sys.exit(4)
unittest.main()
