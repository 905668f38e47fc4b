// Random programs with branches, loops and overwrites, as data for one kernel.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

constexpr int register_count = 4;
constexpr int cell_count = 3;

enum Code : int {
  add,
  multiply,
  sine,
  squash,
  load,
  store,
  add_to_cell,
  read_input,
  skip_if_less,
  leave_if_large,
  code_count
};

struct Instruction {
  int code, to, a, b;
};

// Each item has a row of cells, which it updates in place, and runs its own code a number of times.
struct Interpret {
  static constexpr int tape_capacity = 1024;

  ADJOIN_KERNEL void operator()(auto item, auto cells, auto inputs, auto code, int rounds) const {
    const Index row = item.index();
    real_t<decltype(cells)> r[register_count] = {inputs[0], cells(row, 0), 0.5, -0.25};
    while (rounds-- > 0) {
      for (Index k = 0; k < code.extent(1); ++k) {
        const auto [op, to, a, b] = code(row, k);
        if (op == leave_if_large && r[a] > 1) break;
        if (op == skip_if_less && r[a] < r[b]) {
          ++k;
          continue;
        }
        if (op == add) r[to] = r[a] + r[b];
        if (op == multiply) r[to] = r[a] * adjoin::tanh(r[b]);
        if (op == sine) r[to] = adjoin::sin(r[a]);
        if (op == squash) r[to] = r[a] / (1 + r[b] * r[b]);
        if (op == load) r[to] = cells(row, a % cell_count);
        if (op == store) cells.store({row, to % cell_count}, r[a]);
        if (op == add_to_cell) cells.add({row, to % cell_count}, r[a]);
        if (op == read_input) r[to] = inputs[a];
      }
    }
    cells.add({row, 0}, r[0] * r[1] + r[2] - r[3]);
  }
};

TEST_CASE("forward mode, reverse mode and finite differences agree on random programs") {
  constexpr int items = 6;
  constexpr int length = 14;
  for (unsigned seed = 0; seed < test::sized(12U, 2U); ++seed) {
    std::mt19937 engine(seed);
    const auto below = [&](unsigned limit) { return static_cast<int>(engine() % limit); };
    std::vector<Instruction> instructions(std::size_t{items} * length);
    for (auto& instruction : instructions)
      instruction = {below(code_count), below(register_count), below(register_count), below(register_count)};
    const auto code = to_device(queue(), instructions, items, length);
    auto state = to_device(queue(), test::random_reals(items * cell_count + register_count, seed));
    const Span<double, 2> cells(state.data(), items, cell_count);
    const auto inputs = read_only(state).rows(cells.size(), register_count);
    const auto program = [&](auto& q) {
      for (const int rounds : {3, 1}) launch(q, Interpret{}, items, own(cells), inputs, code, rounds);
    };
    const GradientCheck check = check_gradient(queue(), program, cells, state, {.step = 1e-6, .tolerance = 1e-7});
    CAPTURE(seed, check.message);
    CHECK(check.passed);
  }
}

}  // namespace
}  // namespace adjoin
