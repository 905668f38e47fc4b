"""Input past a limit is refused by name, without filling the memory."""

import gzip
import resource

from probe import ProbeTest, unittest

MIB = 1 << 20
STATE = b'<State type="State" version="1">'
BONDS = b'<System version="1"><Forces><Force type="HarmonicBondForce" version="2"><Bonds>'


def repeated(start, part, mebibytes):
    return gzip.compress(start) + gzip.compress(part * (MIB // len(part))) * mebibytes


class Limits(ProbeTest):
    def test_limits(self):
        for command, contents, cause in (
            ("coordinates", repeated(b"1\n\nH 0 0 0\n", b"\n", 1030), "expands to more than the limit of 1024 MiB"),
            ("coordinates", repeated(STATE, b" ", 4000), "limit of 16 MiB"),
            ("coordinates", repeated(STATE + b'<a b="', b"c", 4000), "limit of 16 MiB"),
            ("coordinates", repeated(STATE, b"<a>", 4000), "deeper than 64"),
            ("coordinates", repeated(STATE + b"<a>", b"<Particle/>", 110), "more atoms than the limit of 10000000"),
            ("coordinates", STATE + b"<a %b/>" % b" ".join(b'a%d=""' % k for k in range(1025)), "limit of 1024"),
            ("system", repeated(BONDS, b'<Bond p1="0" p2="1" d="1" k="1"/>', 4000), "limit of 1024 MiB"),
            ("frames", repeated(b"1\n", b"x", 4000), "file:2: the line is longer than the limit"),
            ("frames", "10000001\n\n", "file:1: .*limit of 10000000"),
            ("frames", "9" * 30, "file:1: .*limit of 10000000"),
            ("frames", "10000000\n\nH 0 0 0\n", "after 1 of the 10000000 atoms"),
        ):
            self.assert_unreadable(command, contents, cause)
        self.assertLess(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, 500 * MIB)


unittest.main()
