// Random numbers in a kernel of one's own, which are those of a fill; and dropout.
#include <adjoin/random.hpp>

#include "expect.hpp"

struct DrawUniform {
  ADJOIN_KERNEL void operator()(auto item, auto values, adjoin::random::Draw draw) const {
    values.store(item.index(), draw(adjoin::random::Uniform<float>{}, item.index()));
  }
};

int main() try {
  adjoin::Queue queue;
  adjoin::random::Generator generator(0);
  const adjoin::random::Draw draw = generator.next();
  adjoin::Array<float> values(queue, 2);
  adjoin::launch(queue, DrawUniform{}, 2, values, draw);
  // The top 24 bits of Philox's published answer for a counter and key of zero.
  const std::vector<float> expected{0x6627e8p-24F, 0xe169c5p-24F};
  const bool drawn = expect("uniform", adjoin::to_host(queue, values), expected);

  adjoin::random::dropout(queue, values, draw, 0.5);
  return drawn && expect("dropout", adjoin::to_host(queue, values), {0, 2 * expected[1]}) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
