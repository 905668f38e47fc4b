"""`adjoin fit` under MPI. After the program, the arguments are a launcher that lacks only the number of ranks."""

import json
import signal
import sys

from fitting import BONDED, CHAIN, FitTest, frames_of, nudged, perturbed, unittest
from peptides import FOLDER, VALENCE

LAUNCHER = sys.argv[1:]
FRAMES = frames_of(CHAIN)


class Ranks(FitTest):
    def test_any_number_gives_the_same(self):
        names = [*BONDED, "NonbondedForce.Particle.q"]
        system = perturbed(CHAIN["system"], names)
        # No parameters fit these exactly. Of three frames, one rank has none to fit.
        for frames in ([nudged(frame) for frame in FRAMES], [nudged(frame) for frame in FRAMES[:3]]):
            self.launcher = ()
            alone = self.fit(system, frames, names)
            expected = self.output.read_text()
            for ranks in (1, 2, 3):
                self.launcher = (*LAUNCHER, str(ranks))
                report = self.fit(system, frames, names)
                self.assertEqual((report["ranks"], report["frames"]), (ranks, alone["frames"]))
                for key, tolerance in (("force_rmse_before", 1e-13), ("force_rmse_after", 1e-9)):
                    self.assertAlmostEqual(report[key], alone[key], delta=tolerance * alone[key])
                self.assert_fitted(expected, names, 1e-8)

    def test_molecules_are_dealt_out(self):
        reports = []
        for self.launcher in ((), (*LAUNCHER, "2"), (*LAUNCHER, "3")):
            output = self.write("empty", "").with_name("out")
            options = ("--fit", ",".join(VALENCE), "--seed", "1", "--json", "-o", output)
            reports.append(json.loads(self.run_program("fit", "--list", FOLDER / "list.txt", *options).stdout))
        for report in reports[1:]:
            for ours, alone in zip(report["molecules"], reports[0]["molecules"], strict=True):
                self.assertEqual(ours["held_out_frames"], alone["held_out_frames"])
                self.assertAlmostEqual(ours["force_rmse_after"] / alone["force_rmse_after"], 1, places=7)

    def test_ranks_that_see_different_files(self):
        command = self.command(CHAIN["system"], FRAMES, BONDED)
        shorter = [*command[:3], self.write("frames.xyz", "".join(FRAMES[:9])), *command[4:]]
        self.launcher = (*LAUNCHER, "1", *command, ":", LAUNCHER[-1], "1")
        self.assert_refused(self.run_program(*shorter[1:]), "rank 0 has read 20 frames, and rank 1 has read 9")

    def test_an_error_ends_all_ranks_with_one_message(self):
        self.launcher = (*LAUNCHER, "3")
        lines = FRAMES[1].splitlines(keepends=True)
        only_on_rank_1 = [FRAMES[0], *lines[:-1], lines[2], *FRAMES]
        self.assert_refused(self.run_fit(CHAIN["system"], only_on_rank_1, BONDED), "frames.xyz:15: .*not finite")
        self.assert_refused(self.run_fit(CHAIN["system"], FRAMES, ["k"]), "choices", status=2)

    def test_an_interrupted_launcher_keeps_the_best(self):
        self.launcher = (*LAUNCHER, "2")
        self.interrupt_long_fit(signal.SIGINT)


unittest.main(argv=sys.argv[:1])
