"""The readers agree with ASE and OpenMM, however a file was saved, and name the line of what they refuse."""

import gzip
import json
import random
import subprocess

from probe import PDB, PROGRAM, SAMPLES, STATE, SYSTEM, XYZ, ProbeTest, run, unittest

ROWS = "O 1.00 2.00 3.00 0.10 0.20 0.30\nH 4.00 5.00 6.00 0.40 0.50 0.60\nH 7.00 8.00 9.00 0.70 0.80 0.95\n"
PROPERTIES = "Properties=species:S:1:pos:R:3:forces:R:3"
FRAME = f"3\n{PROPERTIES} energy=1.5\n{ROWS}"
MOVING = """<State stepCount="7" time=".014" type="State"><Parameters MonteCarloPressure="2"/>
<Positions><Position x="1" y="2" z="3"/></Positions><Velocities><Velocity x="4" y="5" z="6"/></Velocities></State>"""


class Readers(ProbeTest):
    def assert_near(self, actual, expected):
        if isinstance(expected, dict):
            actual, expected = ([side[key] for key in expected] for side in (actual, expected))
        if isinstance(expected, list):
            for pair in zip(actual, expected, strict=True):
                self.assert_near(*pair)
        elif expected is None:
            self.assertIsNone(actual)
        else:
            # ASE's electronvolt is that of CODATA 2014, which differs from the SI's by 8e-9.
            self.assertAlmostEqual(actual, expected, delta=1e-8 * abs(expected) + 1e-14)

    def test_what_ase_and_openmm_read(self):
        frames = SAMPLES["xyz"]["expected"]
        self.assert_near(self.read("frames", XYZ), frames)
        self.assert_near(self.read("coordinates", XYZ), {"positions": frames[0]["positions"], "box": None})
        for name in ("pdb", "state"):
            self.assert_near(self.read("coordinates", SAMPLES[name]["text"]), SAMPLES[name]["expected"])

    def test_ways_of_saving(self):
        for command, text in (("frames", XYZ), ("coordinates", XYZ), ("coordinates", PDB), ("coordinates", STATE)):
            clean = self.read(command, text)
            half = len(text) // 2
            for saved in (
                text.replace("\n", "\r\n"),
                text.replace("\n", "\r"),
                text.replace("\n", " \t\n"),
                "\ufeff" + text,
                text + "\n\n",
                text.rstrip(),
                gzip.compress(text.encode()),
                gzip.compress(text.encode()) + bytes(100_000),
                gzip.compress(text[:half].encode()) + gzip.compress(text[half:].encode()),
                gzip.compress(text[:half].encode()) + bytes(512) + gzip.compress(text[half:].encode()),
            ):
                self.assertEqual(self.read(command, saved), clean)
            with self.subTest("from a pipe"):
                self.need_standard_streams()
                piped = subprocess.run([PROGRAM, command, "/dev/stdin"], input=text, capture_output=True, text=True)
                self.assertEqual(json.loads(piped.stdout), clean)
        self.assertEqual(self.read("coordinates", STATE.encode("utf-16")), self.read("coordinates", STATE))

    def test_encodings_that_extend_ascii(self):
        body = STATE[STATE.index("<State") :]
        for name in ("utf8", "windows-1252", "shift_jis"):
            saved = f"<?xml version='1.0' encoding='{name}'?><!-- \u2020 -->{body}".encode(name)
            self.assertEqual(self.read("coordinates", saved), self.read("coordinates", STATE))

    def test_names_in_utf8(self):
        named = STATE.replace("<Positions>", '<Parameters λ="1"/><Positions>')
        self.assertEqual(self.read("coordinates", named.encode()), self.read("coordinates", STATE))

    def test_any_order_of_columns_and_keys(self):
        clean = self.read("frames", FRAME)
        shuffler = random.Random(1)
        for _ in range(10):
            parts = [("species:S:1", 0, 1), ("pos:R:3", 1, 4), ("forces:R:3", 4, 7), ("charges:R:2", 2, 4)]
            shuffler.shuffle(parts)
            keys = [f'properties = "{":".join(part[0] for part in parts)}"', "Energy=15e-1", "it's", "a=[[1, 2], [3]]"]
            keys.append('note="an fcc lattice=3.6"')
            shuffler.shuffle(keys)
            rows = ["\t".join(w for _, a, b in parts for w in row.split()[a:b]) for row in ROWS.splitlines()]
            self.assertEqual(self.read("frames", "\n".join(["3", " ".join(keys), *rows, ""])), clean)

    def test_plain_xyz(self):
        (frame,) = self.read("frames", f"3\nAnn's \"water, energy = -76.4 Hartree\n{ROWS}")
        self.assertEqual((frame["positions"][1], frame["forces"], frame["energy"]), ([0.4, 0.5, 0.6], [], None))

    def test_boxes(self):
        leaning = self.read("coordinates", f"3\nLattice=[[10, 0, 0], [17.5, 20, 0], [0, 15, 30]]\n{ROWS}")
        self.assertEqual(leaning["box"], [[1, 0, 0], [-0.25, 2, 0], [0.25, -0.5, 3]])
        no_crystal = PDB.replace("30.000   40.000   50.000", " 1.000    1.000    1.000")
        self.assertIsNone(self.read("coordinates", no_crystal)["box"])

    def test_a_cell_after_the_model(self):
        (cell,) = (line for line in PDB.splitlines(keepends=True) if line.startswith("CRYST1"))
        self.assertEqual(self.read("coordinates", PDB.replace(cell, "") + cell), self.read("coordinates", PDB))

    def test_locations_in_stretches(self):
        records = [(location, k) for location in "AB" for k in (1, 2)] + [(" ", 3)]
        text = "".join(
            f"ATOM      1  CA {location}GLY A{k:4}    {k + 5 * (location == 'B'):8.3f}   0.000   0.000\n"
            for location, k in records
        )
        self.assertEqual([row[0] for row in self.read("coordinates", text)["positions"]], [0.1, 0.2, 0.3])

    def test_more_atoms_than_serial_numbers(self):
        def record(k):
            serial = f" {k:5}" if k < 100_000 else (f" {k + 555_360:5X}", " *****", f"{k}")[k % 3]
            return f"ATOM {serial}  O   HOH A{k % 10_000:4}    {k / 100:8.3f}   0.000   0.000\r\n"

        positions = self.read("coordinates", "".join(map(record, range(100_010))))["positions"]
        self.assertEqual([round(row[0] * 1000) for row in positions], list(range(100_010)))

    def test_bad_frames(self):
        for text, cause in (
            (FRAME + FRAME[:-32], "file:9: the file ends after 2 of the 3 atoms of the frame at line 6"),
            (FRAME[:-12], "file:5: .*truncated"),
            (FRAME[:-2], "file:5: the file ends inside the number 0.9"),
            (FRAME[:-32] + FRAME, "file:5: another frame starts after 2 of the 3"),
            ("2" + FRAME[1:], "file:5: .*more atoms than it says"),
            (FRAME.replace("5.00", "5,00"), 'file:4: "5,00" is not a finite number'),
            (FRAME.replace("0.50", "nan"), 'file:4: "nan" is not a finite'),
            (FRAME.replace("0.50", "1e308"), "file:4: 1e308 is too large"),
            (FRAME.replace("5.00", "5 00"), "file:4: the line has 8 columns, and its frame has 7"),
            (FRAME.replace("pos:", "place:"), "file:2: .*no positions"),
            (FRAME.replace("forces:R:3", "forces:R"), "file:2: .*name:type:count"),
            (FRAME.replace("forces:R:3", "forces:R:2"), "file:2: .*2 columns"),
            (FRAME.replace("energy=1.5", "energy=1.5 energy=2"), "file:2: energy is given twice"),
            (FRAME.replace("energy=1.5", 'Lattice="1 2 3"'), "file:2: Lattice has 3 numbers"),
            (FRAME.replace("energy=1.5", "range=[0,1) energy=1.5 other=(0,1]"), "file:2: the key energy lies inside"),
            (FRAME.replace("energy=", "dir=C:\\runs\\ energy="), "file:2: the key energy lies inside"),
            (FRAME.replace("energy=1.5", 'dir="C:\\" Lattice="1 0 0 0 1 0 0 0 1"'), "file:2: the key lattice lies"),
            (FRAME.replace(PROPERTIES, f"'tis {PROPERTIES}"), "file:2: the key properties lies inside"),
            (gzip.compress(FRAME.encode()) + FRAME.encode(), "followed by something that is not gzip"),
            (gzip.compress(FRAME.encode()) + b"\0" + gzip.compress(FRAME.encode())[1:], "not gzip"),
            (FRAME.encode("utf-16"), "file:1: .*UTF-16"),
            (SYSTEM, "System comes first"),
            ("\n", "empty"),
        ):
            self.assert_unreadable("frames", text, cause)

    def test_bad_coordinates(self):
        long = gzip.compress((FRAME * 9000).encode())
        for text, cause in (
            (PDB[: PDB.index("\nATOM") + 50], "file:4: .*column 49.*truncated"),
            (PDB.replace("\nATOM  ", "\nATOM    ", 1), "file:4: columns .* not a finite number"),
            (PDB.replace("\nATOM", "\n ATOM", 1), "file:4: .*column 1"),
            (PDB.replace("115.00", "179.00"), "file:2: no cell"),
            (long[:-8] + bytes(4) + long[-4:], "corrupt"),
            ("data_1VII\nATOM 1 N\n", "mmCIF"),
            ("some notes\n", "no atoms"),
            (SYSTEM, "System comes first"),
            ("", "empty"),
        ):
            self.assert_unreadable("coordinates", text, cause)

    def test_mutated_files_are_read_or_refused(self):
        mutator = random.Random(2)
        words = [b"", b"\0", b"\n", b"-", b"9999999999", b"1e999", b'"', b"=", b":", b"[", b"\\", b"<", b"/>", b" "]
        folder = self.write("file", "").parent
        paths = [folder / str(k) for k in range(2000)]
        for path in paths:
            data = bytearray(mutator.choice((XYZ, FRAME, PDB, STATE, MOVING, SYSTEM)).encode())
            for _ in range(mutator.randint(1, 3)):
                at, source = (mutator.randrange(len(data) + 1) for _ in range(2))
                size = mutator.choice((0, 1, 1, 3, 40, len(data)))
                data[at : at + size] = mutator.choice([*words, data[source : source + 80]])
            path.write_bytes(data)
        finished = run("survive", *paths)
        self.assertEqual(finished.returncode, 0, finished.stderr)
        self.assertEqual(len(finished.stdout.split()), len(paths))


unittest.main()
