// Programs that swap, replace and upload arrays.
#include <adjoin/scatter.hpp>

#include "products.hpp"

namespace adjoin::test::products {
namespace {

// Squares u so many times, by way of `next`. Every mode must give the slopes of u^(2^steps) at 2 and 1.
template <class Buffer>
void check_swaps(const std::function<Buffer(const Reals&)>& make) {
  for (const int steps : {1, 2, 3}) {
    CAPTURE(steps);
    const double exponent = 1 << steps;
    const Reals slopes{exponent * std::pow(2, exponent - 1), exponent};
    Buffer u;
    Buffer next = make({0, 0});
    const auto program = [&](auto& q) {
      for (int step = 0; step < steps; ++step) {
        multiply(q, next, u, u);
        std::swap(u, next);
      }
    };
    u = make({2, 1});
    CHECK(jacobian(queue(), program, u, u).values == Reals{slopes[0], 0, 0, slopes[1]});
    CHECK(reals_of(u) == Reals{2, 1});

    auto d_u = reals({1, 1});
    vjp(queue(), program, Duplicated{u, d_u});
    CHECK(reals_of(d_u) == slopes);
    CHECK(reals_of(u) == Reals{std::pow(2, exponent), 1});

    u = make({2, 1});
    fill(queue(), d_u, 1);
    jvp(queue(), program, Duplicated{u, d_u});
    CHECK(reals_of(d_u) == slopes);
  }
}

TEST_CASE("swapped arrays are followed") { check_swaps<Array<double>>(reals); }

TEST_CASE("arrays to which a program assigns new ones are followed") {
  auto x = reals({2, 3});
  Array<double> y;
  const auto program = [&](auto& q) {
    auto square = zeros<double>(q, 2);
    multiply(q, square, x, x);
    y = zeros<double>(q, 2);
    multiply(q, y, square, square);
  };
  for (const bool starts_empty : {true, false}) {
    y = starts_empty ? Array<double>() : reals({5, 5});
    CHECK(jacobian(queue(), program, y, x).values == Reals{32, 0, 0, 108});
  }
  CHECK(reals_of(y) == Reals{5, 5});

  auto d_x = reals({0, 0});
  auto d_y = reals({1, 1});
  vjp(queue(), program, Duplicated{x, d_x}, Duplicated{y, d_y});
  CHECK(reals_of(d_x) == Reals{32, 108});
  y = reals({0, 0, 0});
  d_y = reals({1, 1, 1});
  check_throws<DerivativeError>([&] { vjp(queue(), program, Duplicated{y, d_y}); }, {"replaced", "24 bytes"});
}

TEST_CASE("a program may replace its input, and drop arrays from before it") {
  auto x = reals({2, 3});
  auto weights = reals({1, 10});
  auto loss = reals({0});
  const auto program = [&](auto& q) {
    auto next = zeros<double>(q, 2);
    multiply(q, next, x, weights);
    x = std::move(next);
    weights = reals({1, 1});
    add_dot(q, loss, x, x);
  };
  CHECK(hessian(queue(), program, loss, x).values == Reals{2, 0, 0, 200});
  auto d_x = reals({0, 0});
  gradient(queue(), program, loss, Duplicated{x, d_x});
  CHECK(reals_of(d_x) == Reals{4, 600});
  CHECK(reals_of(x) == Reals{2, 30});
}

TEST_CASE("checkpointed steps may swap arrays, however many steps there are") {
  for (int steps = 0; steps <= 17; ++steps) {
    CAPTURE(steps);
    auto u = reals({1, 1});
    auto next = reals({0, 0});
    auto spare = reals({0, 0});
    const auto factors = reals({2, 3});
    const auto program = [&](auto& q) {
      checkpointed(q, steps, [&](auto& on, Index /*step*/) {
        multiply(on, next, u, factors);
        std::swap(u, next);
        std::swap(next, spare);
      });
      // A step that uses the program's queue in place of its own is recorded all the same.
      checkpointed(q, 3, [&](auto& /*on*/, Index /*step*/) {
        multiply(q, spare, u, factors);
        std::swap(u, spare);
      });
    };
    auto d_u = reals({1, 1});
    vjp(queue(), program, Duplicated{u, d_u});
    const Reals powers{std::pow(2, steps + 3), std::pow(3, steps + 3)};
    CHECK(reals_of(d_u) == powers);
    CHECK(reals_of(u) == powers);
  }
}

TEST_CASE("uploads are operations of a program") {
  const WarningsAsErrors strict(true);
  enum Way { outer_queue, unrecorded, recorder, other_queue, filled, pinned, ways };
  Queue other;
  auto batch = reals({0});
  PinnedArray<double> pinned_batch(queue(), 1);
  for (int way = 0; way < ways; ++way) {
    const auto step = [&](auto& q, auto& loss, auto& x, Index k) {
      const Reals values{std::pow(10, k)};
      q.synchronize();
      if (way == recorder) copy(q, batch, values);
      if (way == outer_queue || way == unrecorded) copy(way == unrecorded ? q.unrecorded() : queue(), batch, values);
      if (way == other_queue) copy(other, batch, values);
      if (way == filled) fill(q.unrecorded(), batch, values[0]);
      if (way == pinned) pinned_batch[0] = values[0];
      other.synchronize();
      q.synchronize();
      add_dot(q, loss, x, way == pinned ? pinned_batch.span() : batch.span());
    };
    CAPTURE(way);
    const auto loop = [&](auto& q, auto& loss, auto& x) {
      for (Index k = 0; k < 3; ++k) step(q, loss, x, k);
    };
    CHECK(gradient_at({3}, loop) == Reals{111});
    CHECK(gradient_at({3}, [&](auto& q, auto& loss, auto& x) {
            checkpointed(q, 5, [&](auto& on, Index k) { step(on, loss, x, k); });
          }) == Reals{11111});
  }
}

TEST_CASE("the indices of a gather may be uploaded batch after batch") {
  auto indices = zeros<int>(queue(), 1);
  CHECK(gradient_at({1, 2}, [&](auto& q, auto& loss, auto& x) {
          for (const int row : {0, 1}) {
            copy(q, indices, std::vector{row});
            const auto chosen = gather(q, x, indices);
            add_dot(q, loss, chosen, chosen);
          }
        }) == Reals{2, 4});
}

TEST_CASE("what is uploaded or cleared has no derivative, whatever was there") {
  auto x = reals({2, 3});
  auto y = reals({0, 0});
  auto loss = reals({0});
  for (const bool uploads : {true, false}) {
    const auto program = [&](auto& q) {
      multiply(q, y, x, x);
      const Reals seven{7};
      if (uploads)
        copy(queue(), y.span().rows(0, 1), seven);
      else
        clear(queue(), y.span().rows(0, 1));
      q.synchronize();
      add_dot(q, loss, y, x);
    };
    CHECK(jacobian(queue(), program, loss, x).values == Reals{uploads ? 7.0 : 0.0, 27});
    CHECK(jacobian(queue(), program, y, x).values == Reals{0, 0, 0, 6});
    CHECK(hessian(queue(), program, loss, x).values == Reals{0, 0, 0, 18});
  }
}

// One step of a random program on four arrays. Its operands differ from each other.
struct Move {
  enum Kind { product, swap, upload, renew, kinds } kind;
  std::array<int, 4> operands;
};

void play(auto& q, std::array<Array<double>, 4>& arrays, const Move& move) {
  Array<double>& first = arrays[move.operands[0]];
  Array<double>& second = arrays[move.operands[1]];
  if (move.kind == Move::product) multiply(q, first, second, arrays[move.operands[2]]);
  if (move.kind == Move::swap) std::swap(first, second);
  if (move.kind == Move::upload) copy(q, first, Reals{2});
  if (move.kind == Move::renew) first = zeros<double>(q, 1);
  if (move.kind == Move::renew) copy(q, first, second);
}

// The same on the host, with each value beside its slope.
void play(std::array<std::array<double, 2>, 4>& numbers, const Move& move) {
  auto& first = numbers[move.operands[0]];
  auto& second = numbers[move.operands[1]];
  const auto third = numbers[move.operands[2]];
  if (move.kind == Move::product) first = {second[0] * third[0], second[0] * third[1] + second[1] * third[0]};
  if (move.kind == Move::swap) std::swap(first, second);
  if (move.kind == Move::upload) first = {2, 0};
  if (move.kind == Move::renew) first = second;
}

TEST_CASE("random programs of products, swaps, uploads and new arrays have the derivatives worked out beside them") {
  const WarningsAsErrors strict(true);
  std::mt19937 engine(17);
  int informative = 0;
  for (int trial = 0; trial < test::sized(400, 40); ++trial) {
    // Arrays that checkpointed steps make must not outlive them.
    const bool checkpoints = trial % 2 == 1;
    std::vector<Move> moves(engine() % 12);
    std::array<std::array<double, 2>, 4> numbers{{{1.25, 1}, {0.5, 0}, {-1, 0}, {1.5, 0}}};
    std::array<Array<double>, 4> arrays;
    for (int k = 0; k < 4; ++k) arrays[k] = reals({numbers[k][0]});
    for (Move& move : moves) {
      move = {static_cast<Move::Kind>(engine() % (checkpoints ? Move::renew : Move::kinds)), {0, 1, 2, 3}};
      std::ranges::shuffle(move.operands, engine);
      play(numbers, move);
    }
    const auto program = [&](auto& q) {
      const auto step = [&](auto& on, Index k) { play(on, arrays, moves[k]); };
      if (checkpoints) return checkpointed(q, std::ssize(moves), step);
      for (Index k = 0; k < std::ssize(moves); ++k) step(q, k);
    };
    CAPTURE(trial);
    test::check_close(jacobian(queue(), program, arrays[1], arrays[0]).values, {numbers[1][1]}, 1e-14);
    auto slope = reals({0});
    gradient(queue(), program, arrays[1], Duplicated{arrays[0], slope});
    test::check_close(reals_of(slope), {numbers[1][1]}, 1e-14);
    for (int k = 0; k < 4; ++k) CHECK(reals_of(arrays[k]) == Reals{numbers[k][0]});
    informative += numbers[1][1] != 0 ? 1 : 0;
  }
  CHECK(informative > test::sized(40, 4));
}

#if ADJOIN_USE_KOKKOS

using View = Kokkos::View<double*, ExecutionSpace>;

View view_of(const Reals& values) {
  Queue& on = queue();  // The first queue starts Kokkos.
  const View view("values", values.size());
  Kokkos::fence();
  copy(on, view, values);
  on.synchronize();
  return view;
}

TEST_CASE("swapped Views are followed") { check_swaps<View>(view_of); }

TEST_CASE("Views are followed though only copies of them are launched, and two may become one") {
  View a = view_of({2, 3});
  View b = view_of({0, 0});
  auto d_a = reals({1, 1});
  auto d_b = reals({10, 10});
  const auto program = [&](auto& q) {
    const View square = view_of({0, 0});
    multiply(q, square, View(a), View(a));
    a = square;
    b = square;
  };
  vjp(queue(), program, Duplicated{a, d_a}, Duplicated{b, d_b});
  CHECK(reals_of(d_a) == Reals{44, 66});
  CHECK(reals_of(d_b) == Reals{0, 0});
}

TEST_CASE("Views that hold a program's state are left as they were") {
  View u = view_of({1});
  View next = view_of({0});
  auto x = reals({2});
  auto loss = reals({0});
  const auto program = [&](auto& q) {
    multiply(q, next, u, x);
    std::swap(u, next);
    add_dot(q, loss, u, u);
  };
  CHECK(check_gradient(queue(), program, loss, x));
  CHECK(jacobian(queue(), program, loss, x).values == Reals{4});
  CHECK(hessian(queue(), program, loss, x).values == Reals{2});
  CHECK(reals_of(u) == Reals{1});
}

TEST_CASE("Views that a program makes stay alive") {
  const auto add_fourth_powers = [](auto& q, auto& loss, auto& x) {
    const View square = view_of({0, 0, 0});
    multiply(q, square, x, x);
    add_dot(q, loss, square, Kokkos::subview(square, std::pair{0, 3}));
  };
  CHECK(gradient_at({1, 2, 3}, add_fourth_powers) == Reals{4, 32, 108});
  CHECK(gradient_at({1, 2, 3}, [&](auto& q, auto& loss, auto& x) {
          checkpointed(q, 5, [&](auto& on, Index /*step*/) {
            checkpointed(on, 2, [&](auto& inner, Index /*half*/) { add_fourth_powers(inner, loss, x); });
          });
        }) == Reals{40, 320, 1080});
}

TEST_CASE("checkpointed steps may swap Views that they hold by value, and are refused those of the caller") {
  const auto slope = [](bool by_value) {
    View u = view_of({1});
    View next = view_of({0});
    const auto two = reals({2});
    return gradient_at({1}, [&](auto& q, auto& loss, auto& x) {
      copy(q, u, x);
      checkpointed(q, 9, [&, own_u = u, own_next = next](auto& on, Index k) mutable {
        View& from = by_value ? own_u : u;
        View& to = by_value ? own_next : next;
        multiply(on, to, from, two);
        if (k == 8) add_dot(on, loss, to, two);
        std::swap(from, to);
      });
    });
  };
  CHECK(slope(true) == Reals{1024});
  check_throws<DerivativeError>([&] { slope(false); }, {"checkpointed", "Views that they swap"});
}

TEST_CASE("a deep_copy over a batch that the way back needs is found") {
  const View batch = view_of({0});
  auto x = reals({3});
  auto loss = reals({0});
  const auto program = [&](auto& q) {
    for (const double value : {1, 10, 100}) {
      Kokkos::deep_copy(batch, value);
      add_dot(q, loss, x, batch);
    }
  };
  CHECK(check_program(queue(), program, x).findings.size() == 1);
  auto d_x = reals({0});
  if (!on_gpu) {
    check_warns(Warning::unrecorded_change, [&] { gradient(queue(), program, loss, Duplicated{x, d_x}); },
                {"test::dot", "deep_copy"});
  }
}

#endif

}  // namespace
}  // namespace adjoin::test::products
