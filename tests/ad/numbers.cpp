// Complex numbers, the names of C's math, and Kokkos's own spellings, in every mode.
#include <complex>

#include "twins.hpp"

namespace adjoin::test {
namespace {

template <class C, class Plain, class R>
ADJOIN_INLINE auto wave(C z, const Plain& c, const R& t) {
  C w = exp(z) * c + log(z) / t - sqrt(z) * 0.5;
  w += 1.0 / z;
  w -= c;
  w *= z - t;
  w /= 2.0 + conj(z);
  w *= t;
  w = w + (c - z) / (t * c) + pow(z, 1.5) + sin(z) * cos(c * z);
  return w.real() + 2 * imag(w) + abs(w) * arg(z);
}

struct Wave {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto z, auto x) const {
    const Index i = item.index();
    z[i] = polar(x[3 * i], x[3 * i + 1]);
    z[i] += Complex<double>{0.1, 0.2};
    sum += wave(z[i], Complex<double>{0.3, -0.4}, x[3 * i + 2]);
  }
};

TEST_CASE("complex numbers follow std::complex in all four quadrants") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto z = zeros<Complex<double>>(q, 4);
    launch(q, Wave{}, 4, sum_into(loss), z, read_only(x));
  };
  const auto twin = [](const Reals& x) {
    double sum = 0;
    for (std::size_t k = 0; k < x.size(); k += 3) {
      const std::complex z = std::polar(x[k], x[k + 1]) + std::complex(0.1, 0.2);
      const std::complex c(0.3, -0.4);
      const double t = x[k + 2];
      const std::complex w =
          (std::exp(z) * c + std::log(z) / t - std::sqrt(z) * 0.5 + 1.0 / z - c) * (z - t) / (2.0 + std::conj(z)) * t +
          (c - z) / (t * c) + std::pow(z, 1.5) + std::sin(z) * std::cos(c * z);
      sum += w.real() + 2 * w.imag() + std::abs(w) * std::arg(z);
    }
    return sum;
  };
  check_against_twin<false>(program, twin, {1.0, 0.5, 0.7, 0.8, 2.2, 1.1, 1.2, -2.4, 0.9, 0.9, -1.0, 1.3});
}

TEST_CASE("the complex root is smooth across the imaginary axis, and takes the side of its cut from the zero's sign") {
  const Complex<Dual<double>> root = sqrt(Complex<Dual<double>>{Dual<double>::variable(0), 2});
  check_close({root.re.value, root.im.value, root.re.tangent[0], root.im.tangent[0]}, {1, 1, 0.25, -0.25}, 1e-15);
  CHECK(sqrt(Complex<double>{-4, 0.0}) == std::complex(0.0, 2.0));
  CHECK(sqrt(Complex<double>{-4, -0.0}) == std::complex(0.0, -2.0));
  CHECK(sqrt(Complex<float>{}) == 0);
  STATIC_CHECK(std::same_as<decltype(Complex<float>{} * 0.5), Complex<float>>);
}

TEST_CASE("fabs, fmin and fmax have derivatives, and pass over a NaN") {
  const auto x = Dual<double>::variable(-2);
  CHECK(fabs(x).tangent[0] == -1);
  CHECK(fmin(x, 1.0).tangent[0] == 1);
  CHECK(fmax(x, 1.0).tangent[0] == 0);
  CHECK(fmax(NAN, x).value == -2);
  CHECK(fmax(NAN, x).tangent[0] == 1);
  CHECK(fmin(x, NAN).tangent[0] == 1);
}

#if ADJOIN_USE_KOKKOS

struct AsInKokkos {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto [i, j] = item.indices();
    const auto row = Kokkos::subview(x, i, Kokkos::ALL);
    const auto u = row(j);
    y(i, j) = Kokkos::sqrt(1 + u * u) * Kokkos::exp(row(j - 1)) + Kokkos::pow(Kokkos::fabs(u), 1.5) +
              Kokkos::fmax(u, 0.1) * Kokkos::atan2(u, 2.0) + Kokkos::max(u, 0.2) + Kokkos::abs(Kokkos::sin(u));
  }
};

TEST_CASE("Kokkos's policies, math and subviews") {
  queue();
  const Kokkos::View<double**, Kokkos::LayoutLeft> y("y", 3, 4);
  const auto program = [&](auto& q, auto& loss, auto& x) {
    const Kokkos::MDRangePolicy<Kokkos::Rank<2>> interior({1, 1}, {3, 4});
    launch(q, AsInKokkos{}, interior, y, Span<double, 2>(x.data(), 3, 4));
    launch(q, WeightedSum{}, Kokkos::RangePolicy<>(4, 12), sum_into(loss), Span<const double>(y.data(), 12));
  };
  const auto twin = [](const Reals& x) {
    Reals y(12);
    for (const std::size_t k : {5, 6, 7, 9, 10, 11}) {
      const double u = x[k];
      y[k / 4 + k % 4 * 3] = std::sqrt(1 + u * u) * std::exp(x[k - 1]) + std::pow(std::fabs(u), 1.5) +
                             std::fmax(u, 0.1) * std::atan2(u, 2.0) + std::max(u, 0.2) + std::abs(std::sin(u));
    }
    return weighted_sum(y);
  };
  check_against_twin<false>(program, twin, random_reals(12, 6));
}

struct Cubes {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const { y[item.indices()] = power<3>(x[item.indices()]); }
};

TEST_CASE("a program's inputs and results may be Views of any layout") {
  Queue& q = queue();
  const Kokkos::View<double**, Kokkos::LayoutLeft> x("x", 2, 3);
  const Kokkos::View<double**, Kokkos::LayoutRight> y("y", 2, 3);
  const Kokkos::View<double**, Kokkos::LayoutLeft> dy("dy", 2, 3);
  Kokkos::deep_copy(Kokkos::subview(x, 0, 1), 2.0);
  Kokkos::deep_copy(dy, 1.0);
  const auto program = [&](auto& r) { launch(r, Cubes{}, NDRange{2, 3}, y, read_only(x)); };
  CHECK(jacobian(q, program, y, x)(1, 1) == 12);
  CHECK(check_gradient(q, program, y, x).passed);
  auto dx = zeros<double>(q, 2, 3);
  vjp(q, program, Duplicated{y, dy}, Duplicated{x, dx});
  CHECK(reals_of(dx) == Reals{0, 12, 0, 0, 0, 0});
}

struct Turn {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, Kokkos::complex<double> factor) const {
    const Index i = item.index();
    y(i) = factor;
    y(i) *= Kokkos::conj(x(i)) * Kokkos::real(x(i)) * Kokkos::abs(x(i));
  }
};

// y = i conj(x) Re(x) |x|, whose real part is Im(x) Re(x) |x|.
TEST_CASE("Views of Kokkos::complex") {
  using Number = Kokkos::complex<double>;
  Queue& q = queue();
  const Kokkos::View<Number*> x("x", 1);
  const Kokkos::View<Number*> y("y", 1);
  const Kokkos::View<Number*> dx("dx", 1);
  const Kokkos::View<Number*> dy("dy", 1);
  Kokkos::deep_copy(x, Number(3, 4));
  Kokkos::deep_copy(dy, Number(1, 0));
  launch(q, Turn{}, 1, y, x, Number(0, 1));
  const std::vector<Number> values = to_host(q, y);
  CHECK(values[0] == Number(60, 45));
  reverse(q, Turn{}, 1, Duplicated{y, dy}, Duplicated{x, dx}, Number(0, 1));
  const Number slopes = to_host(q, dx)[0];
  check_close({slopes.real(), slopes.imag()}, {27.2, 24.6}, 1e-14);
}

#endif

}  // namespace
}  // namespace adjoin::test
