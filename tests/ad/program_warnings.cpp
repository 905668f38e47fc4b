// The warnings and the checking mode, for what a program's recorder cannot follow.
#include <unistd.h>

#include <adjoin/random.hpp>
#include <cstdio>

#include "products.hpp"

namespace adjoin::test::products {
namespace {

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

}  // namespace
}  // namespace adjoin::test::products
