// A generator that the release saved goes on with the values that it gave there. The argument is the folder of data.
#include <adjoin/random.hpp>
#include <cstdint>
#include <fstream>
#include <string>

#include "expect.hpp"

using namespace adjoin;

constexpr int count = 9;

struct DrawEach {
  ADJOIN_KERNEL void operator()(auto item, auto values, random::Draw draw, auto distribution) const {
    values.store(item.index(), draw(distribution, item.index()));
  }
};

// Compares the values with the file's next line, which is a name and `count` numbers.
template <class T>
bool matches(std::istream& saved, Queue& queue, const Array<T>& values, double tolerance = 0) {
  std::string name;
  std::vector<double> expected(count);
  saved >> name;
  for (double& value : expected) saved >> value;
  std::vector<double> found;
  for (const T& value : to_host(queue, values)) found.push_back(static_cast<double>(value));
  return expect(name.c_str(), found, expected, tolerance) && saved.good();
}

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  std::ifstream saved(std::string(argv[1]) + "/generator.txt");
  std::string word;
  std::uint64_t seed = 0;
  std::uint64_t calls = 0;
  saved >> word >> seed >> word >> calls;
  random::Generator generator(seed, calls);

  Queue queue;
  Array<float> floats(queue, count);
  Array<double> doubles(queue, count);
  Array<int> integers(queue, count);
  bool right = true;
  const auto check_fill = [&](auto& values, const auto& distribution, double tolerance = 0) {
    random::fill(queue, values, generator.next(), distribution);
    right &= matches(saved, queue, values, tolerance);
  };
  check_fill(floats, random::Uniform<float>{});
  check_fill(doubles, random::Uniform<double>{});
  check_fill(doubles, random::UniformBetween<double>(-2, 3));
  check_fill(integers, random::Integers<int>(-5, 1000));
  // Normal values alone depend on the machine: by about 1e-6 of a deviation in float, and by rounding in double.
  check_fill(floats, random::Normal<float>{}, 4e-6);
  check_fill(doubles, random::Normal<double>(1, 2), 1e-13);

  launch(queue, DrawEach{}, count, integers, generator.next(), random::Bernoulli(0.4));
  right &= matches(saved, queue, integers);

  fill(queue, doubles, 3);
  Array<double> kept(queue, count);
  random::dropout(queue, kept, doubles, generator.next(), 0.5);
  right &= matches(saved, queue, kept);

  launch(queue, DrawEach{}, count, floats, generator.split().next(), random::Uniform<float>{});
  right &= matches(saved, queue, floats);
  return expect<int>("calls", {static_cast<int>(generator.calls() - calls)}, {9}) && right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
