// Random fills and dropout, and their floor: moving the same bytes at the speed of a copy.
#include <adjoin/random.hpp>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

void run(Queue& queue, const std::string& folder) {
  constexpr Index count = Index{1} << (on_gpu ? 28 : 24);
  Array<float> ones(queue, count);
  Array<float> values(queue, count);
  fill(queue, ones, 1);
  random::Generator generator(1);
  const double copy_ms = median_ms(queue, [&] { copy(queue, values, ones); });
  const auto time = [&](const std::string& work, int arrays_moved, const std::function<void()>& draw) {
    report(work, "adjoin", median_ms(queue, draw));
    report(work, "the floor", copy_ms * arrays_moved / 2);
    double moments[2] = {};
    const auto sample = reals_of(queue, values.span().rows(0, 1 << 22));
    for (const double value : sample) {
      moments[0] += value / static_cast<double>(sample.size());
      moments[1] += value * value / static_cast<double>(sample.size());
    }
    save(folder + "/random." + work, moments);
  };
  time("uniform", 1, [&] { random::fill(queue, values, generator.next(), random::Uniform<float>{}); });
  time("normal", 1, [&] { random::fill(queue, values, generator.next(), random::Normal<float>{}); });
  time("dropout", 2, [&] { random::dropout(queue, values, ones, generator.next(), 0.25); });
}

const Suite suite("random", run);

}  // namespace
}  // namespace bench
