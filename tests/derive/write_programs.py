"""Writes a header of random kernels, as source: write_programs.py HEADER FIRST_SEED COUNT.

They have branches, nested loops with early exits, local arrays with run-time indices, and overwritten elements.
"""

import random
import sys
from pathlib import Path

REGISTERS = ["r0", "r1", "r2", "r3"]


class Program:
    least_radicand = 0

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.reads_output = self.random.random() < 0.4
        self.uses_array = self.random.random() < 0.6
        self.names = 0
        self.counters = []
        self.labels = []

    def pick(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, extent):
        choices = [str(self.random.randrange(extent)), f"(n[i] + {self.random.randrange(3)}) % {extent}"]
        choices += [f"({k} + {self.random.randrange(3)}) % {extent}" for k in self.counters * 2]
        return self.pick(*choices, f"(m % {extent})")

    def place(self):
        return self.pick(*REGISTERS, *[lambda: f"a[{self.index(5)}]"] * 3 * self.uses_array)

    def value(self):
        output = [lambda: f"y[4 * i + {self.index(4)}]"] * self.reads_output
        own, shared = lambda: f"x[4 * i + {self.index(4)}]", lambda: f"x[{self.index(7)}]"
        return self.pick(self.place, self.place, self.place, own, shared, "s", *output)

    def output(self):
        spelling = self.pick("y.store({}, {});", "y.add({}, {});", "y[{}] = {};", "y({}) += {};")
        return spelling.format(f"4 * i + {self.index(4)}", self.formula(1))

    def formula(self, depth=2):
        if depth == 0:
            return self.value()
        a, b = self.formula(depth - 1), self.formula(self.random.randrange(depth))
        return self.pick(
            f"({a} + {b})",
            f"({a} - 0.5 * {b})",
            f"({a} * tanh({b}))",
            f"sin({a})",
            f"({a} / (1 + power<2>({b})))",
            f"max({a}, {b})",
            f"abs({a})",
            f"select({a} < {b}, {b} * {a}, 0.25)",
            f"select({a} != 0, tanh(1 / {a}), {b})",
            f"sqrt(max({a}, {self.least_radicand}))",
            f"({a} * stop_gradient(cos({b})))",
            f"({self.condition()} ? R({a}) : R({b}))",
        )

    def condition(self):
        return self.pick(
            lambda: f"{self.value()} < {self.value()}",
            lambda: f"{self.value()} >= {self.pick('0', '0.5', '-0.25')}",
            lambda: f"{self.index(3)} == 1",
        )

    def loop(self, depth):
        k, label = self.fresh("k"), self.fresh("out")
        head = self.pick(
            f"for (int {k} = 0; {k} < n[i]; ++{k})",
            f"for (int {k} = 0; {k} < {self.random.randrange(2, 5)}; ++{k})",
            f"for (int {k} = n[i] + 1; {k} > 0; {k} -= 2)",
            f"for (int {k} = 1; {k} < 3 * n[i]; {k} *= 2)",
            f"for (Index {k} = 0; {k} < 4 && {self.condition()}; ++{k})",
        )
        self.counters.append(k)
        self.labels.append(label)
        body = self.block(depth - 1)
        self.counters.pop()
        self.labels.pop()
        return f"{head} {body}" + (f" {label}:;" if f"goto {label};" in body else "")

    def statement(self, depth):
        choices = [
            lambda: f"{self.place()} = {self.formula()};",
            lambda: f"{self.place()} = {self.formula()};",
            lambda: f"{self.place()} += {self.formula(1)};",
            lambda: f"{self.place()} = {self.pick('0', '1', self.value)};",
            self.output,
            lambda: f"sum.add({self.formula(1)});",
            lambda: f"m = (5 * m + ({self.condition()} ? 1 : 2)) % 11;",
            lambda: f"{{ R& p = {self.place()}; R& q = {self.place()}; const R t = p; p = q; q = t; }}",
        ]
        if self.uses_array:
            choices.append(
                lambda: f"{{ R b[3] = {{}}; b[{self.index(3)}] = {self.value()}; "
                f"{self.place()} += b[{self.index(3)}]; }}"
            )
        if self.labels:
            exits = ["break", "continue", "return", f"goto {self.random.choice(self.labels)}"]
            choices += [lambda: f"if ({self.condition()}) {self.pick(*exits)};"] * 2
        if depth > 0:
            choices += [lambda: self.loop(depth)] * 4
            choices += [lambda: f"if ({self.condition()}) {self.block(depth - 1)} else {self.block(depth - 1)}"] * 2
        return self.pick(*choices)

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.random.randrange(1, 4))) + "\n}"

    def source(self, seed):
        body = "\n".join(self.statement(3) for _ in range(4))
        return f"""
struct Program{seed} {{
  static constexpr int seed = {seed};
  static constexpr bool reads_output = {str(self.reads_output).lower()};
  ADJOIN_FUNCTION void operator()(auto item, auto sum, auto y, auto x, auto s, [[maybe_unused]] auto n) const {{
    using R = real_t<decltype(x)>;
    const Index i = item.index();
    [[maybe_unused]] int m = 3;
    R r0 = x[4 * i], r1 = x[4 * i + 1], r2 = s, r3 = 0;
    R a[5] = {{r0, 0.5, r1, x[2], r2}};
    {body}
    sum.add(r0 * r1 + r2 - r3 + a[{self.index(5) if self.uses_array else 1}]);
  }}
}};
"""


def write(kind, header, first, count):
    seeds = range(int(first), int(first) + int(count))
    programs = "".join(kind(seed).source(seed) for seed in seeds)
    names = ", ".join(f"Program{seed}" for seed in seeds)
    Path(header).write_text(
        f"#pragma once\n#include <adjoin/ad.hpp>\n#include <tuple>\n// NOLINTBEGIN\n"
        f"namespace adjoin::test {{{programs}\n"
        f"using Programs = std::tuple<{names}>;\n}}\n// NOLINTEND\n"
    )


if __name__ == "__main__":
    write(Program, *sys.argv[1:])
