// Programs that swap, replace and upload arrays, and the warnings and checks for what cannot be followed.
#include <unistd.h>

#include <adjoin/ad.hpp>
#include <adjoin/random.hpp>
#include <adjoin/scatter.hpp>
#include <cstdio>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_throws;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

Array<double> reals(const Reals& values) { return to_device(queue(), values); }

struct Multiply {
  static constexpr const char* label = "test::multiply";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto a, auto b) const {
    y.store(item.index(), a[item.index()] * b[item.index()]);
  }
};

struct Dot {
  static constexpr const char* label = "test::dot";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto total, auto a, auto b) const {
    total.add(a[item.index()] * b[item.index()]);
  }
};

void multiply(auto& q, auto& y, const auto& a, const auto& b) {
  launch(q, Multiply{}, span_of(y).size(), y, read_only(a), read_only(b));
}

void add_dot(auto& q, auto& total, const auto& a, const auto& b) {
  launch(q, Dot{}, span_of(a).size(), sum_into(total), read_only(a), read_only(b));
}

// Turns warnings into errors, or back, for one test.
class WarningsAsErrors {
 public:
  explicit WarningsAsErrors(bool on) : before_(set_warnings_as_errors(on)) {}
  WarningsAsErrors(const WarningsAsErrors&) = delete;
  WarningsAsErrors& operator=(const WarningsAsErrors&) = delete;
  ~WarningsAsErrors() { set_warnings_as_errors(before_); }

 private:
  bool before_;
};

// The action must give this warning and no other, and none if the warning is meant.
void check_warns(Warning warning, const std::function<void()>& action, const std::vector<std::string>& parts) {
  const WarningsAsErrors strict(true);
  check_throws<DerivativeError>(action, parts);
  const Intended meant(warning);
  CHECK_NOTHROW(action());
}

// The gradient of `loss` at x.
template <class Program>
Reals gradient_at(const Reals& at, const Program& program) {
  auto x = reals(at);
  auto d_x = zeros<double>(queue(), x.size());
  auto loss = reals({0});
  gradient(queue(), [&](auto& q) { program(q, loss, x); }, loss, Duplicated{x, d_x});
  return reals_of(d_x);
}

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

std::string standard_error_of(const std::function<void()>& action) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), &std::fclose);
  REQUIRE(file != nullptr);
  const int original = dup(STDERR_FILENO);
  REQUIRE(original >= 0);
  dup2(fileno(file.get()), STDERR_FILENO);
  action();
  dup2(original, STDERR_FILENO);
  close(original);
  std::string text(4096, '\0');
  text.resize(static_cast<std::size_t>(pread(fileno(file.get()), text.data(), text.size(), 0)));
  return text;
}

TEST_CASE("reading a value with derivatives on the host is warned of once") {
  const auto constant = reals({5});
  const auto read = [&](bool active) {
    return gradient_at({3}, [&](auto& q, auto& loss, auto& x) {
      auto y = zeros<double>(q, 1);
      multiply(q, y, active ? x : constant, constant);
      auto factor = zeros<double>(q, 1);
      fill(q, factor, to_host(queue(), y)[0]);
      add_dot(q, loss, x, factor);
    });
  };
  check_warns(Warning::host_read, [&] { read(true); }, {"copied to the host", "Warning::host_read"});

  const WarningsAsErrors strict(false);
  CHECK(standard_error_of([&] { read(false); }).empty());
  test::check_message(standard_error_of([&] { read(true); }), {"adjoin: warning", "copied to the host"});
  CHECK(standard_error_of([&] { read(true); }).empty());
  CHECK(read(true) == Reals{15});
}

struct Holds {
  Span<const double> hidden;
};

struct DotWithMember : Holds {
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto total, auto x, Holds more) const {
    total.add(x[item.index()] * hidden[item.index()] * more.hidden[item.index()]);
  }
};

TEST_CASE("an array with derivatives that is hidden in a kernel or a struct is warned of") {
  auto x = reals({1, 2});
  const auto ones = reals({1, 1});
  auto d_x = reals({0, 0});
  auto loss = reals({0});
  auto d_loss = reals({0});
  for (const int position : {0, 3}) {
    const DotWithMember kernel{{position == 0 ? x : ones}};
    const Holds more{position == 0 ? ones : x};
    const std::vector<std::string> parts{"DotWithMember", position == 0 ? "the kernel holds" : "argument 3 holds"};
    check_warns(
        Warning::hidden_array,
        [&] { reverse(queue(), kernel, 2, Duplicated{sum_into(loss), 1.0}, Duplicated{x, d_x}, more); }, parts);
    check_warns(
        Warning::hidden_array,
        [&] { forward(queue(), kernel, 2, Duplicated{sum_into(loss), d_loss}, Duplicated{x, d_x}, more); }, parts);
    const auto program = [&](auto& q) { launch(q, kernel, 2, sum_into(loss), x, more); };
    check_warns(Warning::hidden_array, [&] { gradient(queue(), program, loss, Duplicated{x, d_x}); }, parts);
  }
  const WarningsAsErrors strict(true);
  gradient(
      queue(), [&](auto& q) { launch(q, DotWithMember{{ones}}, 2, sum_into(loss), x, Holds{ones}); }, loss,
      Duplicated{x, d_x});
  CHECK(reals_of(d_x) == Reals{1, 1});
}

template <class Real>
struct HalfGeneric {
  Real a;
  double b;
  ADJOIN_FIELDS(a, b)
};

struct ProductOfFields {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto total, auto p) const { total.add(p[0].a * p[0].b); }
};

TEST_CASE("a real field that cannot carry derivatives is warned of") {
  auto p = to_device<HalfGeneric<double>>(queue(), {{2, 3}});
  auto d_p = zeros<HalfGeneric<double>>(queue(), 1);
  auto loss = reals({0});
  check_warns(Warning::constant_field,
              [&] { reverse(queue(), ProductOfFields{}, 1, Duplicated{sum_into(loss), 1.0}, Duplicated{p, d_p}); },
              {"ProductOfFields", "argument 2"});
  const auto program = [&](auto& q) { launch(q, ProductOfFields{}, 1, sum_into(loss), p); };
  check_warns(Warning::constant_field, [&] { gradient(queue(), program, loss, Duplicated{p, d_p}); },
              {"ProductOfFields", "argument 2"});
}

// x d/dt (x + t), with a t of the type `Dual<Real>`, or of one built on the kernel's scalar.
template <class Real>
struct TimesOwnSlope {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto t = Dual<std::conditional_t<std::is_void_v<Real>, real_t<decltype(x)>, Real>>::variable(0);
    y.store(item.index(), x[item.index()] * (x[item.index()] + t).tangent[0]);
  }
};

TEST_CASE("a kernel's own duals are warned of if they have the type of its scalar") {
  auto x = reals({3, 4});
  auto d_x = reals({1, 1});
  auto y = reals({0, 0});
  auto d_y = reals({0, 0});
  const auto run = [&](auto kernel) { forward(queue(), kernel, 2, Duplicated{y, d_y}, Duplicated{x, d_x}); };
  if (!on_gpu) check_warns(Warning::own_dual, [&] { run(TimesOwnSlope<double>{}); }, {"TimesOwnSlope", "confused"});
  const WarningsAsErrors strict(true);
  run(TimesOwnSlope<void>{});
  CHECK(reals_of(d_y) == Reals{1, 1});
}

TEST_CASE("launches that bypass the recorder are warned of") {
  Queue copy_of_queue = queue();
  const auto bypass = [&](bool on_copy) {
    gradient_at({3}, [&](auto& q, auto& loss, auto& x) {
      auto y = zeros<double>(q, 1);
      multiply(q, y, x, x);
      multiply(on_copy ? copy_of_queue : q.unrecorded(), on_copy ? loss : y, x, x);
    });
  };
  check_warns(Warning::other_queue, [&] { bypass(true); }, {"test::multiply", "another queue"});
  check_warns(Warning::unrecorded_change, [&] { bypass(false); }, {"test::multiply", "not recorded"});
}

TEST_CASE("a copy or a derivative on another queue is warned of") {
  Queue other;
  for (const bool copies : {true, false}) {
    const auto program = [&](auto& q, auto& loss, auto& x) {
      auto y = zeros<double>(q, 1);
      auto inner = zeros<double>(q, 1);
      q.synchronize();
      if (copies) copy(other, y, x);
      if (!copies) gradient(other, [&](auto& on) { add_dot(on, inner, x, x); }, inner, Duplicated{x, y});
      other.synchronize();
      add_dot(q, loss, y, x);
    };
    check_warns(Warning::other_queue, [&] { gradient_at({3}, program); }, {"another queue"});
  }
}

TEST_CASE("a result that a swap of pointers has hidden is warned of") {
  auto u = std::make_unique<Array<double>>(reals({2, 3}));
  auto next = std::make_unique<Array<double>>(reals({0, 0}));
  auto d_u = reals({1, 1});
  const auto program = [&](auto& q) {
    multiply(q, *next, *u, *u);
    std::swap(u, next);
  };
  check_warns(Warning::lost_result, [&] { vjp(queue(), program, Duplicated{*u, d_u}); }, {"last result"});
  check_warns(Warning::lost_result, [&] { jvp(queue(), program, Duplicated{*u, d_u}); }, {"last result"});
}

struct Weighted {
  static constexpr int tape_capacity = 8;
  float weight;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto total, auto x) const { total.add(weight * x[0]); }
};

TEST_CASE("checkpointed kernels whose members differ when they are run again are warned of") {
  Weighted kernel{};
  if (!ADJOIN_DETAIL_CLEAR_PADDING(&kernel)) SKIP("this compiler cannot tell a struct's members from its padding");
  const auto program = [&](auto& q, auto& loss, auto& x) {
    checkpointed(q, 4, [&](auto& on, Index /*step*/) {
      kernel.weight += 1;
      launch(on, kernel, 1, sum_into(loss), read_only(x));
    });
  };
  check_warns(Warning::runs_differ, [&] { gradient_at({1}, program); }, {"checkpointed", "held other values"});
}

TEST_CASE("the runs of a dense derivative must be alike") {
  auto x = reals(Reals(16, 1));
  auto loss = reals({0});
  const auto weights = reals(test::random_reals(16, 3));
  random::Generator generator(1);
  const auto with = [&](auto& q, random::Generator& numbers) {
    auto y = zeros<double>(q, x.size());
    random::dropout(q, y, x, numbers.next(), 0.5);
    add_dot(q, loss, y, y);
    add_dot(q, loss, y, weights);
  };
  check_throws<DerivativeError>([&] { hessian(queue(), [&](auto& q) { with(q, generator); }, loss, x); },
                                {"adjoin::hessian", "runs of the program differ"});
  const Matrix same = hessian(queue(), [&, generator](auto& q) mutable { with(q, generator); }, loss, x);
  CHECK(std::ranges::max(same.values) == 8);

  double count = 0;
  const auto counting = [&](auto& q) {
    const auto y = reals(Reals(16, ++count));
    add_dot(q, loss, x, y);
  };
  check_warns(Warning::runs_differ, [&] { hessian(queue(), counting, loss, x); }, {"runs of the program differ"});
}

// It writes through a pointer, as code that knows nothing of the recorder would.
struct Overwrite {
  double* element;

  ADJOIN_KERNEL void operator()(auto /*item*/) const { *element += 1; }
};

TEST_CASE("the checking mode names an element that changed behind the recorder's back") {
  auto x = reals(Reals(100, 1));
  auto y = reals(Reals(100, 0));
  auto loss = reals({0});
  Index changed = 37;
  const auto program = [&](auto& q) {
    multiply(q, y, x, x);
    if (changed >= 0) launch(q.unrecorded(), Overwrite{y.data() + changed}, 1);
    add_dot(q, loss, y, y);
  };
  const ProgramCheck check = check_program(queue(), program, x);
  REQUIRE(check.findings.size() == 1);
  test::check_message(check.findings[0], {"test::multiply", "element 37 of argument 1"});
  const WarningsAsErrors strict(false);
  const GradientCheck both = check_gradient(queue(), program, loss, x);
  CHECK(!both);
  test::check_message(both.message, {"element 37 of argument 1"});

  changed = 0;
  auto d_x = reals(Reals(100, 0));
  if (!on_gpu) {
    check_warns(Warning::unrecorded_change, [&] { gradient(queue(), program, loss, Duplicated{x, d_x}); },
                {"test::multiply", "element 0"});
  }
  changed = -1;
  CHECK(check_program(queue(), program, x));
}

enum Pattern { in_place_stencil, stores_to_one_place, reads_a_sum, only_adds, own_element };

struct Racing {
  static constexpr const char* label = "test::racing";

  ADJOIN_KERNEL void operator()(auto item, auto x, Pattern pattern) const {
    const Index i = item.index();
    if (pattern == in_place_stencil && (i == 4 || i == 5)) x.store(i, x[i + 1]);
    if (pattern == stores_to_one_place) x.store(5, 1.0);
    if (pattern == reads_a_sum) x.add(i == 0 ? 5 : 7, i == 1 ? x[5] : x[0]);
    if (pattern == only_adds) x.atomic(5).add(x[0]);
    if (pattern == own_element) x.store(i, 2 * x(i));
  }
};

TEST_CASE("the checking mode names the kernel and the element of a race") {
  auto x = reals(Reals(8, 1));
  for (const Pattern pattern : {in_place_stencil, stores_to_one_place, reads_a_sum, only_adds, own_element}) {
    CAPTURE(pattern);
    const ProgramCheck check = check_program(queue(), [&](auto& q) { launch(q, Racing{}, 8, x, pattern); }, x);
    REQUIRE(check.findings.size() == (pattern < only_adds ? 1 : 0));
    if (!check) test::check_message(check.findings[0], {"test::racing", "element 5 of argument 1", "race"});
    CHECK(reals_of(x) == Reals(8, 1));
  }
}

#if ADJOIN_USE_KOKKOS

using View = Kokkos::View<double*, ExecutionSpace>;

View view_of(const Reals& values) {
  const View view("values", values.size());
  Kokkos::fence();
  copy(queue(), view, values);
  queue().synchronize();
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
}  // namespace adjoin
