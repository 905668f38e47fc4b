// The benchmark program: adjoin_bench FOLDER SUITE...
#include "harness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <map>
#include <random>

namespace bench {
namespace {

auto& suites() {
  static std::map<std::string, void (*)(Queue&, const std::string&)> all;
  return all;
}

}  // namespace

Suite::Suite(const char* name, void (*run)(Queue&, const std::string&)) { suites()[name] = run; }

double median_ms(Queue& queue, const std::function<void()>& work) {
  const auto batch = [&](int calls) {
    queue.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    queue.synchronize();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  batch(1);
  const int calls = static_cast<int>(std::clamp(20 / batch(1), 1.0, 500.0));
  std::vector<double> times(9);
  std::ranges::generate(times, [&] { return batch(calls); });
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void report(const std::string& work, const std::string& by, double ms) {
  fmt::print("{{\"work\": \"{}\", \"by\": \"{}\", \"ms\": {}}}\n", work, by, ms);
  std::fflush(stdout);
}

void require_close(const std::string& work, std::span<const double> ours, std::span<const double> theirs,
                   double tolerance) {
  double difference = ours.size() == theirs.size() ? 0 : INFINITY;
  double size = 0;
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    difference += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
    size += theirs[i] * theirs[i];
  }
  const double error = std::sqrt(difference / size);
  if (!(error <= tolerance)) throw std::runtime_error(fmt::format("{}: the results differ by {:.1e}", work, error));
}

std::vector<double> random_reals(Index count, unsigned seed, double low, double high) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return distribution(engine); });
  return values;
}

void save(const std::string& path, std::span<const double> values) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size_bytes()));
}

void compare(Queue& queue, const std::string& work, const std::function<void()>& ours,
             const std::function<void()>& by_hand, const std::function<std::vector<double>()>& take_results,
             double tolerance) {
  report(work, "adjoin", median_ms(queue, ours));
  const std::vector<double> our_results = take_results();
  report(work, "by hand", median_ms(queue, by_hand));
  require_close(work, our_results, take_results(), tolerance);
}

}  // namespace bench

int main(int argc, char** argv) {
  try {
    adjoin::Queue queue;
    for (int i = 2; i < argc; ++i) bench::suites().at(argv[i])(queue, argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "adjoin_bench: %s\n", error.what());
    return 1;
  }
}
