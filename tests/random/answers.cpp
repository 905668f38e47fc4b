// Exact values: Random123's published answers, and the same bits by every route.
#include <adjoin/random.hpp>

#include "../support.hpp"

namespace adjoin::random {
namespace {

using test::check_throws;
using test::queue;

struct KnownAnswers {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto two, auto four, Words<4> pi, Words<2> key,
                                std::uint32_t zero) const {
    two.store(0, philox<7>(Words<2>{pi[0], pi[1]}, pi[2]));
    two.store(1, philox(Words<2>{zero, zero}, zero));
    two.store(2, philox(Words<2>{pi[0], pi[1]}, pi[2]));
    four.store(0, philox(Words<4>{zero, zero, zero, zero}, Words<2>{zero, zero}));
    four.store(1, philox(pi, key));
  }
};

TEST_CASE("Philox gives Random123's answers") {
  Array<Words<2>> two(queue(), 3);
  Array<Words<4>> four(queue(), 2);
  launch(queue(), KnownAnswers{}, 1, two, four, Words<4>{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         Words<2>{0xa4093822, 0x299f31d0}, 0U);
  CHECK((to_host(queue(), two) ==
         std::vector<Words<2>>{{0xbedbbe6b, 0xe4c770b3}, {0xff1dae59, 0x6cd10df2}, {0xdd7ce038, 0xf62a4c12}}));
  CHECK((to_host(queue(), four) == std::vector<Words<4>>{{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
                                                         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}));
}

struct InKernel {
  ADJOIN_KERNEL void operator()(auto item, auto values, Draw draw, auto distribution, Index first) const {
    values.store(item.index(), draw(distribution, first + item.index()));
  }
};

// The host evaluates the same code, so on a GPU this compares the two machines bit for bit.
template <class T, class Distribution>
void check_routes(const Distribution& distribution) {
  constexpr int count = 1000;
  const Draw draw = Generator(7, 3).next();
  const auto on_host = [&](Index size, Index first = 0) {
    std::vector<T> values;
    for (Index i = 0; i < size; ++i) values.push_back(draw(distribution, first + i));
    return values;
  };
  Array<T> values(queue(), count + 1);
  for (const auto part : {values.span().rows(0, count), values.span().rows(1, count), values.span().rows(0, 10)}) {
    fill(queue(), part, draw, distribution);
    CHECK((to_host(queue(), part) == on_host(part.size())));
  }
  for (const auto& [size, first] : {std::pair{1, Index{0}}, {37, 0}, {256, (Index{1} << 34) - 500}}) {
    launch(queue(), InKernel{}, NDRange{count + 1}.in_groups_of(size), values, draw, distribution, first);
    CHECK((to_host(queue(), values) == on_host(count + 1, first)));
  }
  fill(queue(), StridedSpan<T, 2>(values.data(), {2, 3}, {1, 2}), draw, distribution);
  const auto logical = on_host(6);
  CHECK((to_host(queue(), values.span().rows(0, 6)) ==
         std::vector{logical[0], logical[3], logical[1], logical[4], logical[2], logical[5]}));
  CHECK((on_host(40, Index{1} << 32) != on_host(40)));
  CHECK((on_host(40, Index{1} << 34) != on_host(40)));
}

TEST_CASE("a value depends only on the seed, the call and the position") {
  check_routes<Half>(Uniform<Half>{});
  check_routes<float>(Uniform<float>{});
  check_routes<double>(UniformBetween<double>(-0.1, 7));
  check_routes<char>(Bernoulli(0.3));
  check_routes<std::int64_t>(Integers<std::int64_t>(-5, std::numeric_limits<std::int64_t>::max()));
}

TEMPLATE_TEST_CASE("the greatest uniform value is below 1", "", Half, BFloat16, float, double) {
  const TestType greatest = detail::unit_interval<TestType>(Words<4>{~0U, ~0U, ~0U, ~0U}, 0);
  CHECK(static_cast<double>(greatest) < 1);
  CHECK(static_cast<double>(greatest) > 0.99);
}

TEST_CASE("a draw's blocks are Philox's, as the stream is documented") {
  const Words<4> words = Draw(0x299f31d0a4093822, 0x0370734413198a2e).block(static_cast<Index>(0x85a308d3243f6a88));
  CHECK((words == Words<4>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_CASE("a generator advances, and can be restored") {
  Generator generator(5);
  const Words<4> first = generator.next().block(0);
  Generator restored(generator.seed(), generator.calls());
  const Words<4> second = generator.next().block(0);
  CHECK(!(first == second));
  CHECK((restored.next().block(0) == second));
  CHECK(restored.split().seed() == generator.split().seed());
}

TEST_CASE("bad parameters are refused by name") {
  for (const double p : {-0.1, 1.5, double{NAN}}) {
    check_throws<ArgumentError>([&] { const Bernoulli refused(p); }, {"Bernoulli", "probability"});
    check_throws<ArgumentError>([&] { const Dropout refused(p); }, {"Dropout", "probability"});
  }
  check_throws<ArgumentError>([] { const Integers<int> refused(3, 3); }, {"[3, 3)", "empty"});
  check_throws<ArgumentError>([] { const UniformBetween<float> refused(2, 1); }, {"[2, 1)", "empty"});
  check_throws<ArgumentError>([] { const Normal<float> refused(0, -1); }, {"deviation -1"});
  check_throws<ArgumentError>([] { Generator(1, std::uint64_t{1} << 56).next(); }, {"2^56"});
}

TEST_CASE("normal floats are Box and Muller's of the block's words, to a millionth of a deviation or of their size") {
  const Draw draw = Generator(5).next();
  Array<float> values(queue(), test::sized(Index{400'000}, Index{4000}));
  fill(queue(), values, draw, Normal<float>{});
  const std::vector<float> got = to_host(queue(), values);
  double worst = 0;
  for (Index k = 0; k < std::ssize(got); ++k) {
    const auto words = draw.block(k / 4);
    const int first = k % 4 < 2 ? 0 : 2;
    const float level = (static_cast<float>(words[first]) + 0.5F) * 0x1p-32F;
    const double radius = std::sqrt(-2 * std::log(static_cast<double>(level)));
    const double angle = 2 * std::numbers::pi * ((words[first + 1] >> 8) * 0x1p-24 - 0.5);
    const double expected = radius * (k % 2 == 0 ? std::cos(angle) : std::sin(angle));
    worst = std::max(worst, std::abs(got[k] - expected) / std::max(radius, 1.0));
  }
  CHECK(worst < (on_gpu ? 2e-6 : 1e-6));  // A GPU's own sine is within 2^-21.
}

}  // namespace
}  // namespace adjoin::random
