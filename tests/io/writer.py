"""The writer changes only the values that differ, and leaves its output whole or untouched."""

import gzip
import resource
import signal
import subprocess

from probe import PROGRAM, ProbeTest, run, unittest

TEMPLATE = """<?xml version="1.0" ?>\r
<System type="System" version="1"><!-- <Bond k="7"/> é -->\r
 <Forces>
  <Force name='a k="1" &lt; é' type="HarmonicBondForce"><Bonds>
   <Bond kk=' k="3" >' d=".10" k="{}"/>
   <Bond k = '{}'
     d="{}"></Bond>
  </Bonds></Force>
  <Force type="Other"><Bonds><Bond k="5"/></Bonds></Force>
  <Force type="HarmonicBondForce"><Bonds><Bond d="3" k="2.50e2"/></Bonds></Force>
 </Forces>
</System>"""
BEFORE, AFTER = TEMPLATE.format("1", "2", ".2"), TEMPLATE.format("0.30000000000000004", "-1e-30", "7")
NEW = ("HarmonicBondForce.Bond.d", "0.1 7 3", "HarmonicBondForce.Bond.k", "0.30000000000000004 -1e-30 250")


class Writer(ProbeTest):
    def setUp(self):
        self.original = self.write("system.xml", BEFORE)
        self.output = self.original.with_name("out.xml")

    def written(self, original, output):
        finished = run("write", original, output, *NEW)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return output.read_bytes()

    def test_only_the_values_change(self):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            original = self.write("system", gzip.compress(BEFORE.encode(encoding)))
            self.assertEqual(self.written(original, self.output), AFTER.encode(encoding))

    def test_other_characters_in_a_changed_tag(self):
        # In UTF-16 the bytes of the first two include those of quotes, and the last takes a surrogate pair.
        for encoding, note in (("utf-16", "•✢𝛌"), ("utf-16-be", "•✢𝛌"), ("shift_jis", "表"), ("cp1252", "†")):
            before, after = (
                text.replace("é", "e")
                .replace(" ?>", f' encoding="{encoding.removesuffix("-be")}"?>')
                .replace("<Bond kk", f'<Bond note="{note}" kk')
                .encode(encoding)
                for text in (BEFORE, AFTER)
            )
            self.assertEqual(self.written(self.write("system", before), self.output), after)

    def test_kinds_of_output(self):
        self.assertEqual(gzip.decompress(self.written(self.original, self.output.with_suffix(".gz"))), AFTER.encode())
        with self.subTest("to a pipe"):
            self.need_standard_streams()
            self.assertEqual(run("write", self.original, "/dev/stdout", *NEW).stdout, AFTER.replace("\r", ""))
        self.original.chmod(0o640)
        self.output.symlink_to(self.original.name)
        self.assertEqual(self.written(self.original, self.output), AFTER.encode())
        self.assertTrue(self.output.is_symlink())
        self.assertEqual(self.original.stat().st_mode & 0o777, 0o640)

    def test_failures_leave_the_old_output(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        self.output.write_text("old")
        command = ["write", self.original, self.output]
        full = subprocess.run([PROGRAM, *command, *NEW], capture_output=True, text=True, preexec_fn=limit_file_size)
        self.assert_failed(full, "out.xml: cannot be written: File too large")
        self.assert_failed(run(*command, NEW[0], "1 2"), "2 values of HarmonicBondForce.Bond.d.* has 3")
        self.assert_failed(run(*command, NEW[0], "1 nan 3"), "value 1 of .* is nan")
        self.assert_failed(run(*command, *NEW, *NEW), "twice")
        self.assert_failed(run("write", self.original, self.output.parent / "no" / "out.xml"), "No such file")
        self.assert_failed(run("write", self.original, self.output.parent), "Is a directory")
        self.assertEqual(self.output.read_text(), "old")
        self.assertEqual(sorted(self.output.parent.iterdir()), [self.output, self.original])


unittest.main()
