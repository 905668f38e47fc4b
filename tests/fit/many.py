"""One fit of several molecules, and its report."""

import json
import shlex
import subprocess
from html.parser import HTMLParser

from fitting import BONDED, CHAIN, FitTest, changed, frames_of, perturbed, unittest, values
from peptides import AMIDE, GLYCINE, VALENCE
from program import PROGRAM

BOND_K = BONDED[0]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


class Many(FitTest):
    def setUp(self):
        self.folder = self.write("empty", "").parent
        self.pairs = self.save("amide", AMIDE) + self.save("a glycine", GLYCINE)

    def save(self, name, sample):
        paths = [self.folder / f"{name}.{kind}" for kind in ("xml", "xyz")]
        paths[0].parent.mkdir(exist_ok=True)
        for path, text in zip(paths, (sample["system"], sample["frames"]), strict=True):
            path.write_text(text)
        return paths

    def joint(self, *arguments, names=(BOND_K,)):
        selection = ["--fit", ",".join(names)] if names else []
        finished = self.run_program(
            "fit", *arguments, *selection, "-o", self.folder / "out", "--json", "--replace-if-worse"
        )
        self.assertEqual(finished.returncode, 0, finished.stderr)
        return json.loads(finished.stdout)

    def fitted(self, name, parameter=BOND_K):
        return values((self.folder / "out" / name).read_text(), parameter)

    def test_types_are_shared(self):
        report = self.joint(*self.pairs, "--holdout-by", "molecule", names=VALENCE)
        amide, glycine = report["molecules"]
        self.assertEqual(
            (amide["frames"], glycine["frames"]), ({"training": 30, "held_out": 0}, {"training": 0, "held_out": 30})
        )
        self.assertLess(glycine["force_rmse_after"], 0.9 * glycine["force_rmse_before"])
        groups = {(group["name"], group["before"]): group for group in report["parameters"][BOND_K]}
        self.assertEqual(sorted(name for name, _ in groups), ["C-C", "C-H", "C-N", "C-N", "C-O", "H-N"])
        for group in groups.values():
            for member, name in zip(group["members"], ("amide.xml", "a glycine.xml"), strict=True):
                self.assertEqual({self.fitted(name)[term] for term in member["terms"]}, {group["after"]})

    def test_a_type_is_more_than_a_value(self):
        alike = self.save("alike", AMIDE | {"system": changed(AMIDE["system"], BOND_K, lambda *_: 3e5)})
        for options, count in (([], 1), (["--tie", "type"], 6), (["--untied"], 11)):
            finished = self.run_program(
                "fit", *alike, "--fit", BOND_K, "-o", self.folder / "one.xml", "--json", *options
            )
            self.assertEqual(len(json.loads(finished.stdout)["parameters"][BOND_K]), count)

    def test_each_molecule_has_its_offset_and_weight(self):
        start, frames = perturbed(CHAIN["system"], BONDED), frames_of(CHAIN)
        first = self.save("a/chain", {"system": start, "frames": "".join(frames[:10])})
        second = self.save(
            "b/chain", {"system": start, "frames": "".join(frames[10:]).replace("energy=-", "energy=-1")}
        )
        report = self.joint(*first, *second, names=BONDED)
        self.assertLess(report["energy_rmse_after"], 1e-4)
        self.assertGreater(report["molecules"][0]["energy_offset"] - report["molecules"][1]["energy_offset"], 1e5)
        for got, wanted in zip(self.fitted("b/chain.xml"), values(CHAIN["system"], BOND_K), strict=True):
            self.assertAlmostEqual(got / wanted, 1, places=5)

        self.joint(*self.pairs, *self.pairs[2:])
        twice = self.fitted("amide.xml")
        self.joint(*self.pairs, "--weights", "1,2")
        for got, wanted in zip(self.fitted("amide.xml"), twice, strict=True):
            self.assertAlmostEqual(got / wanted, 1, places=5)

    def test_lists_as_people_save_them(self):
        self.joint(*self.pairs, "--weights", "0.5,1")
        expected = self.fitted("amide.xml")
        for text in (
            '# peptides\namide.xml  amide.xyz 0.5 # half\n\n"a glycine.xml" "a glycine.xyz"',
            "\ufeffSystem,Frames,Weight\r\namide.xml,amide.xyz,.5\r\na glycine.xml,a glycine.xyz,\r\n,,\r\n",
            "WEIGHT;frames;system\r0,5;amide.xyz;amide.xml\r1;a glycine.xyz;a glycine.xml\r",
            "amide.xml amide.xyz 0,5\na glycine.xml\ta glycine.xyz",
            "amide.xml\t\tamide.xyz\t\t5e-1\na glycine.xml\t./a glycine.xyz\n",
        ):
            (self.folder / "list.csv").write_bytes(text.encode())
            self.joint("--list", self.folder / "list.csv")
            for got, wanted in zip(self.fitted("amide.xml"), expected, strict=True):
                self.assertAlmostEqual(got / wanted, 1, places=7)
        (self.folder / "list.csv").write_text("amide.xml amide.xyz 1 -44600")
        self.assertEqual(self.joint("--list", self.folder / "list.csv")["molecules"][0]["energy_offset"], -44600)
        (self.folder / "list.csv").write_text("amide.xml amide.xyz 1 0")
        finished = self.run_program("fit", "--list", self.folder / "list.csv", "--fit", BOND_K, "-o", self.folder)
        self.assertIn("offset is given as 0 kJ/mol", finished.stderr)

    def test_bad_lists(self):
        for text, cause in (
            ("amide.xml", "a System and its frames"),
            ("amide.xml none.xyz", "no file none.xyz"),
            ("amide.xml amide.xyz heavy", "heavy"),
            ("amide.xml;amide.xyz;1,000", "ambiguous"),
            ("amide.xml,amide.xyz,#DIV/0!", "DIV"),
            ("system frames colour", "colour"),
        ):
            (self.folder / "list").write_text(f"\n{text}\n")
            finished = self.run_program(
                "fit", "--list", self.folder / "list", "--fit", BOND_K, "-o", self.folder / "out"
            )
            self.assertEqual(finished.returncode, 3)
            self.assertRegex(finished.stderr, f"list:2: .*{cause}")
        self.assertEqual(self.run_program("fit", *self.pairs[:3], "-o", self.folder / "out").returncode, 2)
        self.assertEqual(self.run_program("fit", *self.pairs, "-o", self.folder / "out").returncode, 2)
        self.assertFalse((self.folder / "out").exists())

    def test_named_groups(self):
        groups = self.write("groups", f'Ends: amide {BOND_K} 0\r\nends:;"a glycine.xml";{BOND_K.upper()};0;1\r\n')
        (group,) = self.joint(*self.pairs, "--groups", groups, names=())["parameters"][BOND_K]
        self.assertEqual(group["name"], "Ends")
        self.assertEqual(self.fitted("amide.xml")[:1] + self.fitted("a glycine.xml")[:2], 3 * [group["after"]])
        groups.write_text(f"{BOND_K} 0")
        self.assertIn(
            "several Systems", self.run_program("fit", *self.pairs, "--groups", groups, "-o", self.folder / "o").stderr
        )

    def test_the_example_in_the_help_and_its_report(self):
        line = self.run_program("fit", "--help").stdout.partition("Examples:\n")[2].splitlines()[0]
        finished = subprocess.run([PROGRAM, *shlex.split(line)[1:]], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual((finished.returncode, finished.stderr), (0, ""))
        self.assertIn("reference", finished.stdout)
        page = Page((self.folder / "fit.html").read_text())
        self.assertEqual((page.tags.count("svg"), page.tags.count("table")), (3, 3))
        self.assertIn(BOND_K, page.text)

    def test_names_stay_text_in_the_report(self):
        name = '<script>&"x'
        self.joint(*self.save(name, AMIDE), *self.pairs[2:], "--report", self.folder / "fit.html")
        page = Page((self.folder / "fit.html").read_text())
        self.assertNotIn("script", page.tags)
        self.assertIn(name, page.text)


unittest.main()
