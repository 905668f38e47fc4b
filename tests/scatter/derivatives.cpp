// Derivatives of scatter and gather: known answers, and every mode against differences of a serial loop.
#include "common.hpp"

using namespace adjoin;
using namespace adjoin::test;
using Reals = std::vector<double>;

namespace {

template <class Op>
Reals gradient_of(const Op& op, const Reals& values) {
  const auto x = to_device(queue(), values);
  auto d_x = zeros<double>(queue(), x.size());
  scatter_reverse(queue(), op, device({1.0}), Duplicated{x, d_x}, zeros<int>(queue(), x.size()));
  return host(d_x);
}

// 1 - (1 - a)(1 - b), which is associative.
struct Either {
  template <class R>
  ADJOIN_INLINE R operator()(const R& a, const R& b) const {
    return a + b - a * b;
  }
};

struct Recur {
  template <class R>
  ADJOIN_INLINE R operator()(const R& a, const R& x) const {
    return a * x / 2 + x * x;
  }
};

struct SumOfCubes {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto y) const { loss.add(power<3>(y[item.indices()])); }
};

constexpr Index places = 4;
constexpr Index columns = 2;

// One array holds the destination's rows and then the source's, so that one derivative covers both. The program
// scatters in place and into a new array, and gathers from that. `serial(old, values)` gives one cell.
template <class Op, class Serial>
void check_derivatives(const Op& op, const Serial& serial, double low = 0.9, double high = 1.1) {
  constexpr double initial = 0.99;
  for (const Index rows : {11, 200}) {
    if (rows > 100 && is_emulated()) continue;
    CAPTURE(typeid(Op).name(), rows);
    std::mt19937 engine(rows);
    // Place 2 stays empty, and index 4 is skipped. Place 0 gets a long segment.
    std::vector<int> list = random_indices(engine, rows, places + 1, rows > 100 ? 8 : 1);
    std::ranges::replace(list, 2, 3);
    const auto serial_loss = [&](const Reals& all) {
      double loss = 0;
      for (Index cell = 0; cell < places * columns; ++cell) {
        Reals values;
        for (Index row = 0; row < rows; ++row) {
          if (list[row] == cell / columns) values.push_back(all[(places + row) * columns + cell % columns]);
        }
        loss += std::pow(serial(all[cell], values), 3) +
                static_cast<double>(values.size()) * std::pow(serial(initial, values), 3);
      }
      return loss;
    };

    const Reals at = random_reals((places + rows) * columns, 1, low, high);
    const Reals direction = random_reals(at.size(), 2);
    const auto indices = to_device(queue(), list);
    const ScatterPlan plan(queue(), indices, places, OutOfRange::skip);
    Array<double, 2> all(queue(), places + rows, columns);
    Array<double> loss(queue(), 1);
    const auto program = [&](auto& q) {
      const auto source = all.span().rows(places, rows);
      const auto fresh = scatter(q, op, source, plan, {.initial = initial});
      scatter_into(q, op, all.span().rows(0, places), source, indices, {.out_of_range = OutOfRange::skip});
      const auto spread = gather(q, fresh, plan);
      launch(q, SumOfCubes{}, NDRange{places, columns}, sum_into(loss), read_only(all.span().rows(0, places)));
      launch(q, SumOfCubes{}, spread.extents(), sum_into(loss), spread);
    };
    const auto gradient_at = [&](double step) {
      Reals point = at;
      for (std::size_t i = 0; i < at.size(); ++i) point[i] += step * direction[i];
      copy(queue(), all, point);
      auto d_all = zeros<double>(queue(), all.extents());
      gradient(queue(), program, loss, Duplicated{all, d_all});
      return host(d_all);
    };
    const Reals slopes = gradient_at(0);
    check_close(slopes, finite_differences(serial_loss, at), 1e-5);

    auto tangents = to_device(queue(), direction, places + rows, columns);
    auto product = zeros<double>(queue(), all.extents());
    copy(queue(), all, at);
    hvp(queue(), program, product, loss, all, tangents);
    Reals change = gradient_at(1e-7);
    std::ranges::transform(change, gradient_at(-1e-7), change.begin(),
                           [](double a, double b) { return (a - b) / 2e-7; });
    check_close(host(product), change, 1e-5);

    auto d_loss = zeros<double>(queue(), 1);
    copy(queue(), all, at);
    jvp(queue(), program, Duplicated{all, tangents}, Duplicated{loss, d_loss});
    check_close(host(d_loss), {std::inner_product(slopes.begin(), slopes.end(), direction.begin(), 0.0)}, 1e-11);
  }
}

template <class Step>
auto folding(Step step) {
  return [=](double old, const Reals& values) { return std::accumulate(values.begin(), values.end(), old, step); };
}

}  // namespace

TEST_CASE("ties share evenly, and a product's gradient survives zeros") {
  CHECK(gradient_of(Max{}, {3, 3, 1}) == Reals{0.5, 0.5, 0});
  CHECK(gradient_of(Max{}, {-std::numeric_limits<double>::infinity()}) == Reals{1});
  CHECK(gradient_of(Max{}, {1, std::nan(""), 3}) == Reals{0, 1, 0});
  CHECK(gradient_of(Product{}, {0, 2, 5}) == Reals{10, 0, 0});
  CHECK(gradient_of(Product{}, {0, 0, 5}) == Reals{0, 0, 0});

  using D = Dual<double>;
  const auto together = device({0, 0, 0});
  CHECK(host(scatter(queue(), Max{}, device<D>({{3, 1}, {3, 0}, {1, 8}}), together))[0].tangent[0] == 0.5);
  CHECK(host(scatter(queue(), Product{}, device<D>({{0, 1}, {2, 1}, {5, 1}}), together))[0].tangent[0] == 10);

  const auto in_place = [](const auto& op, double held, const ScatterOptions<double>& options = {}) {
    const auto y = device({held});
    const auto x = device({3.0});
    auto d_y = device({1.0});
    auto d_x = device({0.0});
    scatter_reverse(queue(), op, Duplicated{y, d_y}, Duplicated{x, d_x}, device({0}), options);
    return Reals{host(d_y)[0], host(d_x)[0]};
  };
  CHECK(in_place(Product{}, 2) == Reals{3, 2});
  CHECK(in_place(Product{}, 2, {.initial = 5}) == Reals{0, 5});
  CHECK(in_place(Max{}, 3) == Reals{0.5, 0.5});
}

TEST_CASE("reverse, forward and forward over reverse, in the source and the destination") {
  check_derivatives(Difference{}, folding(std::minus{}), -0.1, 0.1);
  check_derivatives(Mean{}, [](double old, const Reals& values) {
    return values.empty() ? old : old + folding(std::plus{})(0, values) / static_cast<double>(values.size());
  });
  check_derivatives(Max{}, folding([](double a, double b) { return std::max(a, b); }));
  check_derivatives(Product{}, folding(std::multiplies{}));
  check_derivatives(Quotient{}, folding(std::divides{}));
  check_derivatives(Monoid{Either{}, 0}, folding(Either{}), -0.1, 0.1);
  check_derivatives(Recur{}, folding(Recur{}));
}

TEMPLATE_TEST_CASE_SIG("the Hessian through a gather, by scattering duals", "", ((int N), N), 1, 8) {
  using D = Dual<float, N>;
  const auto indices = device({0, 1, 2, 1, 0, 2, 1, 0, 2, 1});
  for (int first = 0; first < 15; first += N) {
    // The seed of y is 2 y.
    std::vector<D> doubled(15, D(2));
    for (int i = first; i < std::min(first + N, 15); ++i) doubled[i].tangent[i - first] = 2;
    const auto seeds = gather(queue(), to_device(queue(), doubled, 3, 5), indices);
    const auto slopes = host(scatter(queue(), Sum{}, seeds, indices, {.strategy = ScatterStrategy::atomics}));
    for (int i = 0; i < 15; ++i) {
      for (int k = 0; k < N; ++k) CHECK(slopes[i].tangent[k] == (i != first + k ? 0 : i / 5 == 1 ? 8 : 6));
    }
  }
}

TEST_CASE("what is overwritten, broadcast or never reached in a program") {
  auto x = device({2.0, 3.0});
  auto y = device({5.0, 7.0, 11.0});
  const auto slopes = [&](const auto& program) {
    auto d_x = zeros<double>(queue(), 2);
    auto d_y = device({1.0, 10.0, 100.0});
    vjp(queue(), program, Duplicated{x, d_x}, Duplicated{y, d_y});
    return std::pair{host(d_x), host(d_y)};
  };
  const auto indices = device({1, 9, 1});
  const StridedSpan<double> broadcast(x.data(), {3}, {0});
  constexpr GatherOptions skipping{.out_of_range = OutOfRange::skip};
  CHECK(slopes([&](auto& q) { gather_into(q, y, x, indices, skipping); }) == std::pair{Reals{0, 101}, Reals{0, 10, 0}});
  CHECK(slopes([&](auto& q) { gather_into(q, y, broadcast, indices, skipping); }).first == Reals{101, 0});
  CHECK(slopes([&](auto& q) {
          scatter_into(q, Difference{}, y, broadcast, indices, {.initial = 0, .out_of_range = OutOfRange::skip});
        }) == std::pair{Reals{-20, 0}, Reals{0, 0, 0}});
  CHECK(slopes([&](auto& q) { scatter_into(q, Product{}, y, x.span().rows(0, 0), indices.span().rows(0, 0)); }) ==
        std::pair{Reals{0, 0}, Reals{1, 10, 100}});
  check_throws<ArgumentError>([&] { scatter_reverse(queue(), Max{}, y, Duplicated{x, x}, device({0, 1})); },
                              {"shadow overlaps the source"});
}

TEST_CASE("checkpoints compare a scatter's source, indices and plan") {
  enum Moving { nothing, source, indices, plan };
  const auto slopes = [](Moving moving) {
    auto x = device({1.0, 1.0, 1.0, 1.0});
    auto d_x = zeros<double>(queue(), 4);
    auto loss = device({0.0});
    const auto zero = zeros<int>(queue(), 4);
    const std::array plans{ScatterPlan(queue(), device({0})), ScatterPlan(queue(), device({0}))};
    Index calls = 0;
    const auto step = [&](auto& q, Index k) {
      const auto row = x.span().rows(moving == source ? calls : k, 1);
      if (moving == plan) scatter_into(q, Sum{}, loss, row, plans.at(calls / 2));
      scatter_into(q, Sum{}, loss, row, zero.span().rows(moving == indices ? calls : k, 1));
      scatter_into(q, Sum{}, loss, row, ScatterPlan(q, device({0})));
      ++calls;
    };
    gradient(queue(), [&](auto& q) { checkpointed(q, 2, step); }, loss, Duplicated{x, d_x});
    return host(d_x);
  };
  CHECK(slopes(nothing) == Reals{2, 2, 0, 0});
  for (const Moving moving : {source, indices, plan})
    check_throws<DerivativeError>([&] { slopes(moving); }, {"checkpointed", "by value"});
}

TEST_CASE("a complex product's adjoint is that of its pairs of reals") {
  using C = Complex<double>;
  const auto x = device<C>({{1, 2}, {3, -1}});
  auto d_x = zeros<C>(queue(), 2);
  // The real part of the product is ac - bd.
  scatter_reverse(queue(), Product{}, device<C>({{1, 0}}), Duplicated{x, d_x}, device({0, 0}));
  CHECK(reals_of(d_x) == Reals{3, 1, 1, -2});
}
