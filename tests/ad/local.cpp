// The traversal of a struct's fields, and the derivatives of a small function.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

template <class Real>
struct Spring {
  Vec<Real, 2> ends;
  int kind;
  Real stiffness;
  ADJOIN_FIELDS(ends, kind, stiffness)
};

struct Unlisted {
  float a;
  float b;
};

struct IgnoreAll {
  template <class... T>
  ADJOIN_INLINE void operator()(const T&... /*scalars*/) const {}
};

template <class... T>
concept Traversable = requires(T&... values) { adjoin::for_each_scalar(IgnoreAll{}, values...); };

static_assert(SameShape<Spring<float>, const Spring<Dual<double>>&>);
static_assert(SameShape<Vec3<float>, PaddedVec3<double>> && SameShape<int[3], std::array<float, 3>>);
static_assert(!SameShape<Vec<float, 2>, Vec3<float>> && !SameShape<float, Vec<float, 1>>);
static_assert(!SameShape<Spring<float>, Vec3<float>>, "the numbers of parts agree only at the top");
static_assert(Traversable<Spring<float>, Spring<double>> && !Traversable<Spring<float>, Vec3<float>>);
static_assert(MadeOf<Vec3<Dual<float>>, float> && !MadeOf<Vec3<float>, double> && !MadeOf<Spring<float>, float>);

TEST_CASE("for_each_scalar visits the fields in their order") {
  std::vector<double> seen;
  for_each_scalar([&](auto scalar) { seen.push_back(scalar); }, Spring<float>{{1, 2}, 3, 4});
  CHECK(seen == std::vector<double>{1, 2, 3, 4});

  int visits = 0;
  for_each_scalar([&](const Unlisted& /*whole*/) { ++visits; }, Vec<Unlisted, 2>{});
  CHECK(visits == 2);
}

TEST_CASE("a dual is one scalar, and several plain numbers") {
  const Vec<Dual<double, 2>, 2> duals{Dual<double, 2>{1, 2, 3}, Dual<double, 2>{4, 5, 6}};
  std::vector<double> seen;
  for_each_scalar([&](const Dual<double, 2>& scalar) { seen.push_back(scalar.value); }, duals);
  CHECK(seen == std::vector<double>{1, 4});

  seen.clear();
  for_each_plain([&](double number) { seen.push_back(number); }, duals);
  CHECK(seen == std::vector<double>{1, 2, 3, 4, 5, 6});
}

struct SquareFields {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto spring = x[item.index()];
    typename decltype(y)::Value squares{};
    // Unqualified, so that argument-dependent lookup on a taped scalar is tested too.
    for_each_scalar([](auto& to, const auto& from) ADJOIN_LAMBDA { to = from * from; }, squares, spring);
    y.store(item.index(), squares);
  }
};

TEST_CASE("a kernel that traverses fields can be differentiated") {
  auto x = to_device(queue(), std::vector<Spring<double>>{{{1, 2}, 3, 4}});
  auto y = zeros<Spring<double>>(queue(), 1);
  launch(queue(), SquareFields{}, 1, y, x);
  CHECK(test::reals_of(y) == std::vector<double>{1, 4, 16});
  CHECK(to_host(queue(), y)[0].kind == 9);

  auto d_y = to_device(queue(), std::vector<Spring<double>>{{{1, 1}, 0, 1}});
  auto d_x = zeros<Spring<double>>(queue(), 1);
  reverse(queue(), SquareFields{}, 1, Duplicated{y, d_y}, Duplicated{x, d_x});
  CHECK(test::reals_of(d_x) == std::vector<double>{2, 4, 8});
}

// x to the power of `exponent`, on a tape that grows with it.
struct RepeatedProduct {
  int exponent;

  template <class Real>
  ADJOIN_INLINE Real operator()(const Real& x) const {
    Real product = x;
    for (int k = 1; k < exponent; ++k) product *= x;
    return product;
  }
};

struct SpringEnergy {
  template <class Real>
  ADJOIN_INLINE Real operator()(const Real& scale, const Spring<Real>& spring) const {
    return scale * spring.stiffness * power<2>(spring.ends[1] - spring.ends[0]);
  }
};

TEST_CASE("try_value_and_gradient says whether the tape was long enough") {
  bool fits = false;
  CHECK(try_value_and_gradient<8>(RepeatedProduct{5}, fits, 2.0) == std::tuple{32.0, 80.0});
  CHECK(fits);

  const auto [value, slope] = try_value_and_gradient<8>(RepeatedProduct{6}, fits, 2.0);
  CHECK_FALSE(fits);
  CHECK(value == 64);
  CHECK(std::isnan(slope));
  CHECK(std::isnan(std::get<1>(value_and_gradient<8>(RepeatedProduct{6}, 2.0))));
}

TEST_CASE("try_value_and_gradient computes in the common real type, or in the one that is named") {
  const Spring<double> spring{{1, 4}, 7, 2};
  bool fits = false;
  const auto [energy, by_scale, by_spring] = try_value_and_gradient(SpringEnergy{}, fits, 0.5F, spring);
  STATIC_CHECK(std::same_as<decltype(by_scale), const double>);
  CHECK(energy == 9);
  CHECK(by_scale == 18);
  CHECK(test::reals_of(std::vector{by_spring}) == std::vector<double>{-6, 6, 4.5});
  CHECK(by_spring.kind == 0);

  const auto narrow = try_value_and_gradient<16, float>(SpringEnergy{}, fits, 0.5F, spring);
  STATIC_CHECK(std::same_as<decltype(narrow), const std::tuple<float, float, Spring<float>>>);
  CHECK(fits);
  CHECK(std::get<2>(narrow).stiffness == 4.5F);
}

// Were either conversion allowed, a function could mix captured derivatives with its own.
static_assert(!std::convertible_to<Perturbed<double, RepeatedProduct>, Dual<double>>);
static_assert(!std::convertible_to<Dual<double>, Perturbed<double, RepeatedProduct>>);

TEST_CASE("value_and_derivative follows the rules of Dual, and nests inside it") {
  CHECK(value_and_derivative(RepeatedProduct{3}, 2.0) == std::tuple{8.0, 12.0});
  const auto [value, slope] = value_and_derivative(RepeatedProduct{3}, Dual<double>::variable(3));
  CHECK(value.tangent[0] == 27);
  CHECK(slope.tangent[0] == 18);

  // A constant passes nothing on, even through an infinite slope.
  const auto plus_root_of_zero = [](const auto& x) { return x + sqrt(std::remove_cvref_t<decltype(x)>(0)); };
  CHECK(std::get<1>(value_and_derivative(plus_root_of_zero, 1.0)) == 1);
}

struct SlopeOfPower {
  ADJOIN_KERNEL void operator()(auto item, auto slopes, const Reporter& too_long) const {
    bool fits = true;
    const auto result = try_value_and_gradient<8>(RepeatedProduct{static_cast<int>(item.index()) + 1}, fits, 2.0);
    if (!fits) too_long.report(item.index());
    slopes.store(item.index(), std::get<1>(result));
  }
};

TEST_CASE("a kernel can report the overflow of a local gradient") {
  static constexpr Fault too_long = fault<DerivativeError>("item {0} needs a longer tape");
  const Reporter reporter(queue(), "slope of a power", too_long);
  auto slopes = zeros<double>(queue(), 6);
  launch(queue(), SlopeOfPower{}, 5, slopes, reporter);
  CHECK(to_host(queue(), slopes) == std::vector<double>{1, 4, 12, 32, 80, 0});

  launch(queue(), SlopeOfPower{}, 6, slopes, reporter);
  test::check_throws<DerivativeError>([] { queue().synchronize(); }, {"item 5 needs a longer tape"});
}

}  // namespace
}  // namespace adjoin
