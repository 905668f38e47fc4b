"""Writes a header of random workgroup kernels, as source: write_group_programs.py HEADER FIRST_SEED COUNT.

Their phases hold the statements of write_programs.py, and stand among collectives in loops and branches. They have no
races, because each phase uses each shared array in only one way.
"""

import sys

from write_programs import REGISTERS, Program, write

PRIVATES = ["p0", "p1", "p2", "p3"]
UNIFORMS = ["g0", "g1"]


class GroupProgram(Program):
    # Beside an infinite slope the two modes may differ, and one such entry would spoil the whole dot product.
    least_radicand = 0.01

    def __init__(self, seed):
        super().__init__(seed)
        self.size, self.width = self.pick((8, 8), (12, 4), (16, 8), (40, 8), (64, 32))
        self.is_fixed = self.random.random() < 0.7
        self.uses = {}
        self.group_counters = []

    def cell(self, array, own):
        lane = "l" if own else self.pick(f"(l + {self.index(5)})", self.index(7), f"(l / 4 + {self.index(3)})")
        return f"first + {lane} % members" if array == "y" else f"{lane} % {self.size}"

    def read(self, array):
        return f"{array}[{self.cell(array, self.uses[array] == 'own')}]"

    def value(self):
        arrays = [array for array, use in self.uses.items() if use != "add" and (array != "y" or self.reads_output)]
        shared = [lambda array=array: self.read(array) for array in arrays]
        own, common = lambda: f"x[4 * i + {self.index(4)}]", lambda: f"x[{self.index(7)}]"
        return self.pick(self.place, self.place, self.place, own, common, *UNIFORMS, *shared * 2)

    def output(self):
        array = self.pick(*[array for array, use in self.uses.items() if use != "read"])
        own = self.uses[array] == "own"
        verb = self.pick("store", "store", "add") if own else "add"
        return f"{array}.{verb}({self.cell(array, own)}, sin({self.formula(1)}));"

    def phase(self):
        self.uses = {array: self.pick("own", "own", "read", "read", "add") for array in "tuy"}
        if set(self.uses.values()) == {"read"}:
            self.uses[self.pick(*"tuy")] = "own"
        self.counters = list(self.group_counters)
        names = "".join(f"R& {r} = {p}[item];" for r, p in zip(REGISTERS, PRIVATES, strict=True))
        # A long sum over a local array makes it worth restoring.
        k, source = self.fresh("k"), self.pick(*"tu")
        total = f"for (int {k} = 0; {k} < 5 + n[i]; ++{k}) r3 = sin(r3 + r0 * {source}[(l + {k}) % {self.size}]);"
        return f"""group.each([&](auto item) {{
          const Index i = item.index(); const int l = item.local_index(); int m = 3; {names}
          R a[5] = {{r0, 0.5, r1, g0, r2}};
          {self.output()} {total if self.uses[source] == "read" else ""} {self.statement(1)} {self.output()}
        }});"""

    def group_condition(self):
        return self.pick("g0 < g1", "g1 > 0", "t[1] < u[0]", "n[first] % 2 == 0")

    def group_loop(self, depth):
        k = self.fresh("j")
        self.group_counters.append(k)
        body = self.group_block(depth - 1) + self.pick("", f"if ({self.group_condition()}) break;")
        self.group_counters.pop()
        return f"for (int {k} = 0; {k} < {self.pick('2', '1 + n[first] % 3')}; ++{k}) {{ {body} }}"

    def group_statement(self, depth):
        p, q, g = self.pick(*PRIVATES), self.pick(*PRIVATES), self.pick(*UNIFORMS)
        step = self.pick("1", "3", *self.group_counters)
        source = self.pick(f"lane + {step}", f"lane ^ {step}", step, f"lane * lane + {step}")
        target, other = self.random.sample("tu", 2)
        choices = [self.phase] * 5 + [
            f"{g} = sin(group.reduce({p}{self.pick('', ', Max{}')}));",
            f"{g} = {self.pick(f'group.broadcast({p}, 2)', f'{target}[{step}] * g0')};",
            f"{p} = group.{self.pick('inclusive_scan', 'subgroup_exclusive_scan', 'subgroup_reduce')}({q});",
            f"{p} = group.shuffle({q}, [=](int lane) {{ return {source}; }});",
            f"group.each_of({self.size}, [&](int k) {{ {target}.store(k, cos({other}[k / 2] * x[k + {step}])); }});",
            f"group.once([&] {{ {target}[{step}] = {g} * {target}[0]; }});",
        ]
        if depth > 0:
            choices += [lambda: self.group_loop(depth)] * 5
            choices.append(lambda: f"if ({self.group_condition()}) {{ {self.group_block(depth - 1)} }}")
        return self.pick(*choices)

    def group_block(self, depth):
        return "\n".join(self.group_statement(depth) for _ in range(self.random.randrange(2, 4)))

    def source(self, seed):
        shape = f"static constexpr int group_shape = {self.size};" if self.is_fixed else ""
        privates = "".join(f"auto {p} = group.private_value(R(0.5));" for p in PRIVATES)
        return f"""
struct Program{seed} {{
  static constexpr int seed = {seed}, size = {self.size}, subgroup_width = {self.width};
  {shape}
  ADJOIN_FUNCTION void operator()(Workgroup auto group, auto sum, auto y, auto x, auto t, auto u, auto n) const {{
    using R = real_t<decltype(x)>;
    const Index first = group.group_origin()[0];
    const int members = group.group_extents()[0];
    R g0 = x[first], g1 = 0.25;
    {privates}
    group.each_of(size, [&](int k) {{ t[k] = x[k]; u.store(k, 0.5); }});
    group.each([&](auto item) {{ p0[item] = x[4 * item.index()]; p1[item] = x[4 * item.index() + 1]; }});
    {self.group_block(2)}
    group.each([&](auto item) {{
      const int l = item.local_index();
      sum.add(sin(p0[item] * p1[item]) + sin(p2[item] - p3[item]) + g0 * g1 + sin(t[l] * u[size - 1 - l]));
    }});
  }}
}};
"""


if __name__ == "__main__":
    write(GroupProgram, *sys.argv[1:])
