// Passes the hostile namespace's types through every layer. Include it after both hostile.hpp and the library.
#pragma once

#include "../support.hpp"

namespace hostile {
namespace {

template <class Real>
struct Spring {
  Real k;
  Real rest;
  ADJOIN_FIELDS(k, rest)

  ADJOIN_INLINE auto energy(const auto& r) const {
    return adjoin::Product{}(k, adjoin::power<2>(adjoin::Difference{}(r, rest)));
  }
};

struct Springs {
  ADJOIN_INLINE static adjoin::Vec<Spring<float>, 2> block(const adjoin::random::Draw& draw, adjoin::Index number) {
    const auto values = adjoin::random::Uniform<float>{}.block(draw, number);
    return {{{values[0], values[1]}, {values[2], values[3]}}};
  }
};

struct Stiffest {
  ADJOIN_INLINE Spring<float> operator()(const Spring<float>& a, const Spring<float>& b) const {
    return a.k < b.k ? b : a;
  }
};

struct Collect {
  static constexpr int group_shape = 2;

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto total, auto best, auto springs, auto tile) const {
    auto own = group.private_value(Spring<float>{});
    group.each([&](auto item) {
      tile.store(item.local_index(), springs[item.index()]);
      own[item] = tile[item.local_index()];
      total.add(own[item]);
    });
    const auto stiffest = group.reduce(own, adjoin::Monoid{Stiffest{}, Spring<float>{}});
    group.once([&] { best.atomic(0).add(stiffest); });
  }
};

}  // namespace
}  // namespace hostile

namespace {

void check_every_layer() {
  using Spring = hostile::Spring<float>;
  using adjoin::test::reals_of;
  adjoin::Queue& queue = adjoin::test::queue();
  const adjoin::random::Draw draw = adjoin::random::Generator(0).next();
  constexpr double words[] = {0x6627e8p-24, 0xe169c5p-24, 0xbc57acp-24, 0x9b00dbp-24};

  adjoin::Array<float> floats(queue, 2);
  adjoin::random::fill(queue, floats, draw, adjoin::random::Uniform<float>{});
  adjoin::random::dropout(queue, floats, draw, 0.5);
  CHECK(reals_of(floats) == std::vector{0.0, 2 * words[1]});

  adjoin::Array<Spring> springs(queue, 2);
  adjoin::random::fill(queue, springs, draw, hostile::Springs{});
  auto total = adjoin::zeros<Spring>(queue, 1);
  auto best = adjoin::zeros<Spring>(queue, 1);
  adjoin::launch(queue, hostile::Collect{}, 2, adjoin::sum_into(total), best, springs, adjoin::local<Spring, 2>());
  adjoin::test::check_close(reals_of(total), {words[0] + words[2], words[1] + words[3]}, 1e-7);
  CHECK(reals_of(best) == std::vector{words[2], words[3]});

  const auto x = adjoin::to_device<adjoin::Vec3<float>>(queue, {{0, 0, 0}, {0, 0, 4}});
  const auto atoms = adjoin::to_device<adjoin::Vec<int, 2>>(queue, {{0, 1}});
  auto energy = adjoin::zeros<float>(queue, 1);
  adjoin::fill(queue, best, {2, 1});
  const auto program = [&](auto& q) { adjoin::molecular::add_terms(q, energy, x, best, atoms); };
  adjoin::gradient(queue, program, energy, adjoin::Duplicated{best, total});
  CHECK(reals_of(total) == std::vector{9.0, -12.0});
}

}  // namespace
