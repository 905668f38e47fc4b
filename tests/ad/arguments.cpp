// Ranges that start anywhere, rank 6, structs of arrays, lambdas, extremes and constant arrays, in every mode.
#include <algorithm>

#include "engines.hpp"
#include "twins.hpp"

namespace adjoin::test {
namespace {

struct Interior {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto [i, j] = item.indices();
    y(i, j) = x(i - 1, j) * x(i, j + 1);
  }
};

struct Centred {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    // The loop makes an item's tape outgrow its registers.
    for (Index k = -3; k < 100 * item.index(); ++k) sum += sin(x[item.index() + 2]) / 100;
  }
};

TEST_CASE("a range starts at any indices") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto y = zeros<double>(q, 4, 5);
    launch(q, Interior{}, NDRange{2, 3}.starting_at(1, 1), own(y), Span<const double, 2>(x.data(), 4, 5));
    launch(q, WeightedSum{}, NDRange{15}.starting_at(5), sum_into(loss), Span<const double>(y.data(), 20));
    launch(q, Centred{}, NDRange{6}.starting_at(-2), sum_into(loss), read_only(x));
  };
  const auto twin = [](const Reals& x) {
    Reals y(20);
    for (const std::size_t k : {6, 7, 8, 11, 12, 13}) y[k] = x[k - 5] * x[k + 1];
    return weighted_sum(y) + 0.03 * std::sin(x[2]) + 1.03 * std::sin(x[3]) + 2.03 * std::sin(x[4]) +
           3.03 * std::sin(x[5]);
  };
  check_against_twin<false>(program, twin, random_reals(20, 1));

  auto y = zeros<double>(queue(), 4, 5);
  check_throws<ShapeError>([&] { launch(queue(), Interior{}, NDRange{4, 3}.starting_at(1, 1), own(y), read_only(y)); },
                           {"own()", "(4, 5)", "starts at (1, 1)"});
}

struct Reversed {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto [a, b, c, d, e, f] = item.indices();
    y(a, b, c, d, e, f) = power<2>(x(f, e, d, c, b, a));
  }
};

TEST_CASE("arrays and ranges have up to six dimensions") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto y = zeros<double>(q, 2, 1, 2, 1, 2, 3);
    launch(q, Reversed{}, y.extents(), y, Span<const double, 6>(x.data(), 3, 2, 1, 2, 1, 2));
    launch(q, WeightedSum{}, 24, sum_into(loss), Span<const double>(y.data(), 24));
  };
  const auto twin = [](const Reals& x) {
    Reals y(24);
    for (std::size_t k = 0; k < 24; ++k) y[k] = std::pow(x[k % 3 * 8 + k / 3 % 2 * 4 + k / 6 % 2 * 2 + k / 12], 2);
    return weighted_sum(y);
  };
  check_against_twin<false>(program, twin, random_reals(24, 2));
}

struct Springs {
  Array<int> partners;
  double stiffness;
  ADJOIN_ARRAYS(partners, stiffness)
};

struct Chain {
  Array<double> position;
  Array<double> velocity;
  Springs springs;
  ADJOIN_ARRAYS(position, velocity, springs)
};

Chain chain_of(const Reals& position, const Reals& velocity) {
  return {to_device(queue(), position), to_device(queue(), velocity), {to_device<int>(queue(), {1, 2, 0}), 2}};
}

struct Kick {
  static constexpr int group_shape = 64;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto chain) const {
    const Index i = item.index();
    const auto stretch = chain.position[chain.springs.partners[i]] - chain.position[i];
    chain.velocity[i] += chain.springs.stiffness * stretch;
    energy += item.group_size() == 64 ? chain.velocity[i] * chain.velocity[i] / 2 : 0;
  }
};

// The new velocities are 3, 5 and -5.
TEST_CASE("a struct of arrays is one argument, with a struct of shadows") {
  Queue& q = queue();
  Chain chain = chain_of({0, 1, 3}, {1, 1, 1});
  Chain shadows = chain_of({0, 0, 0}, {0, 0, 0});
  auto energy = zeros<double>(q, 1);
  const auto check_gradient = [&] {
    CHECK(reals_of(shadows.position) == Reals{-16, -4, 20});
    CHECK(reals_of(shadows.velocity) == Reals{3, 5, -5});
  };
  SECTION("launch") {
    launch(q, Kick{}, 3, sum_into(energy), chain);
    CHECK(reals_of(chain.velocity) == Reals{3, 5, -5});
    CHECK(reals_of(energy) == Reals{29.5});
  }
  SECTION("forward") {
    shadows = chain_of({1, 0, 0}, {0, 1, 0});
    auto slope = zeros<double>(q, 1);
    forward(q, Kick{}, 3, Duplicated{sum_into(energy), slope}, Duplicated{chain, shadows});
    CHECK(reals_of(shadows.velocity) == Reals{-2, 1, 2});
    CHECK(reals_of(slope) == Reals{-11});
  }
  SECTION("reverse") {
    CHECK(reverse_engine(q, Kick{}, 3, Duplicated{sum_into(energy), 1.0}, Duplicated{chain, shadows}) == usual_engine);
    reverse(q, Kick{}, 3, Duplicated{sum_into(energy), 1.0}, Duplicated{chain, shadows});
    check_gradient();
  }
  SECTION("a program") {
    gradient(q, [&](auto& r) { launch(r, Kick{}, 3, sum_into(energy), chain); }, energy, Duplicated{chain, shadows});
    check_gradient();
  }
}

TEST_CASE("a generic lambda is a kernel") {
#if ADJOIN_BACKEND_CUDA
  SKIP("nvcc allows no generic lambda that both the host and the device can call");
#else
  const auto scaled_cube = [factor = 3.0](auto item, auto sum, auto x)
                               ADJOIN_LAMBDA { sum += factor * power<3>(x(item.index())); };
  const auto program = [&](auto& q, auto& loss, auto& x) { launch(q, scaled_cube, 2, sum_into(loss), x); };
  const auto twin = [](const Reals& x) { return 3 * (std::pow(x[0], 3) + std::pow(x[1], 3)); };
  check_against_twin(program, twin, {0.5, -2});
#endif
}

struct Bounds {
  ADJOIN_KERNEL void operator()(auto item, auto least, auto greatest, auto x) const {
    const Index i = item.index();
    least.add(x[i] * x[i]);
    greatest.add(x[i]);
    x[i] = 2 * x[i] * x[i];
    greatest.add(x[i] - 1);
  }
};

struct ProductOfTwo {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto a, auto b) const { sum += a[0] * b[0]; }
};

TEST_CASE("min_into and max_into have derivatives") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto least = zeros<double>(q, 1);
    auto greatest = zeros<double>(q, 1);
    fill(q, least, 100);
    launch(q, Bounds{}, x.size(), min_into(least), max_into(greatest), x);
    launch(q, ProductOfTwo{}, 1, sum_into(loss), read_only(least), read_only(greatest));
  };
  const auto twin = [](const Reals& x) {
    double least = 100;
    double greatest = 0;
    for (const double v : x) {
      least = std::min(least, v * v);
      greatest = std::max({greatest, v, 2 * v * v - 1});
    }
    return least * greatest;
  };
  check_against_twin(program, twin, {0.7, -1.5, 0.4, 1.2, -0.9});
}

struct Each {
  ADJOIN_KERNEL void operator()(auto item, auto extreme, auto x) const { extreme.add(x[item.index()]); }
};

TEST_CASE("what an extreme held takes part, and ties share its derivative evenly") {
  Queue& q = queue();
  const auto x = to_device<float>(q, {3, 1, 3, 3});
  auto dx = zeros<float>(q, 4);
  auto greatest = to_device<float>(q, {3});
  auto seed = to_device<float>(q, {8});
  CHECK(reverse_engine(q, Each{}, 4, Duplicated{max_into(greatest), seed}, Duplicated{x, dx}) == usual_engine);
  reverse(q, Each{}, 4, Duplicated{max_into(greatest), seed}, Duplicated{x, dx});
  CHECK(reals_of(dx) == Reals{2, 0, 2, 2});
  CHECK(reals_of(seed) == Reals{2});
  auto tangents = to_device<float>(q, {1, 100, 2, 3});
  forward(q, Each{}, 4, Duplicated{max_into(greatest), seed}, Duplicated{x, tangents});
  CHECK(reals_of(seed) == Reals{2});
  CHECK(reals_of(greatest) == Reals{3});
}

TEST_CASE("the extremes of many integers and reals") {
  Queue& q = queue();
  Reals values = random_reals(100000, 7);
  auto least = to_device<double>(q, {5});
  launch(q, Each{}, values.size(), min_into(least), to_device(q, values));
  CHECK(reals_of(least) == Reals{std::ranges::min(values)});
  values[77] = NAN;
  launch(q, Each{}, values.size(), min_into(least), to_device(q, values));
  CHECK(std::isnan(reals_of(least)[0]));
  auto greatest = to_device<int>(q, {-9});
  launch(q, Each{}, 5000, max_into(greatest), iota(-6000, 5000));
  CHECK(to_host(q, greatest)[0] == -9);
  launch(q, Each{}, 5000, max_into(greatest), iota(-4000, 5000));
  CHECK(to_host(q, greatest)[0] == 999);
}

struct Dot {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x, auto weights) const {
    sum += weights[item.index()] * x[item.index() % 2];
  }
};

// Notes the memory in use when the way back reaches it.
struct NoteMemory {
  Index* bytes;

  void run(Queue& /*queue*/) const {}
  void forward(Queue& /*queue*/, auto& /*tangents*/) const {}
  void reverse(Queue& /*queue*/, auto& /*adjoints*/) const { *bytes = allocated_bytes(); }
};

TEST_CASE("a const array that nothing gave derivatives is a constant of a program") {
  const Index count = test::sized(1 << 20, 1 << 14);
  Queue q;
  const auto weights = to_device(q, Reals(count, 0.5));
  const auto x = to_device<double>(q, {1, 2});
  auto dx = zeros<double>(q, 2);
  auto loss = zeros<double>(q, 1);
  const Index before = allocated_bytes();
  Index during = 0;
  const auto program = [&](auto& r) {
    run_operation(r, NoteMemory{&during});
    launch(r, Dot{}, count, sum_into(loss), x, weights);
  };
  gradient(q, program, loss, Duplicated{x, dx});
  CHECK(reals_of(dx) == Reals(2, static_cast<double>(count) / 4));
  if (usual_engine == ReverseEngine::generated) CHECK(during - before < count);

  auto d_weights = zeros<double>(q, count);
  gradient(q, program, loss, Duplicated{weights, d_weights});
  CHECK(to_host(q, d_weights)[3] == 2);
}

}  // namespace
}  // namespace adjoin::test
