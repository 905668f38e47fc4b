// The benchmark program: adjoin_bench FOLDER SUITE...
#include "harness.hpp"

#include <fmt/format.h>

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

std::vector<double> medians_ms(Queue& queue, const std::vector<std::function<void()>>& contenders) {
  const auto batch = [&](std::size_t which, int calls) {
    queue.synchronize();
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) contenders[which]();
    queue.synchronize();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  constexpr std::size_t rounds = 9;
  std::vector<int> calls;
  for (std::size_t k = 0; k < contenders.size(); ++k) {
    batch(k, 1);
    calls.push_back(static_cast<int>(std::clamp(20 / batch(k, 1), 1.0, 500.0)));
  }
  std::vector<std::vector<double>> times(contenders.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t k = 0; k < contenders.size(); ++k) times[k].push_back(batch(k, calls[k]));
  }
  std::vector<double> medians;
  for (auto& own : times) {
    std::ranges::sort(own);
    medians.push_back(own[rounds / 2]);
  }
  return medians;
}

Suite::Suite(const char* name, void (*run)(Queue&, const std::string&)) { suites()[name] = run; }

double median_ms(Queue& queue, const std::function<void()>& work) { return medians_ms(queue, {work})[0]; }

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
  const std::vector<double> ms = medians_ms(queue, {ours, by_hand});
  take_results();
  ours();
  const std::vector<double> our_results = take_results();
  by_hand();
  require_close(work, our_results, take_results(), tolerance);
  report(work, "adjoin", ms[0]);
  report(work, "by hand", ms[1]);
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
