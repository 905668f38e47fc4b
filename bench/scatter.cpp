// Scatter and gather of float rows: one-shot, planned and deterministic, beside their floor and each forced strategy.
#include <adjoin/random.hpp>
#include <adjoin/scatter.hpp>
#include <algorithm>
#include <fstream>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

// The host takes an eighth of the rows, and of the places.
constexpr int shrink = on_gpu ? 0 : 3;

struct Case {
  std::string name;
  Index rows;
  Index columns;
  Index places;
  int power = 1;  // Of the uniform number that an index is made from.
  bool sorted = false;
};

constexpr Index two_to(int exponent) { return Index{1} << (exponent - shrink); }

template <class T>
void save_raw(const std::string& path, const std::vector<T>& values) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(T)));
}

std::vector<int> indices_of(const Case& given) {
  std::vector<int> indices;
  for (const double u : random_reals(given.rows, 1, 0, 1))
    indices.push_back(static_cast<int>(std::pow(u, given.power) * static_cast<double>(given.places)));
  if (given.sorted) std::ranges::sort(indices);
  return indices;
}

// About a million evenly spaced elements. An empty maximum counts as -1.
std::vector<double> sample_of(Queue& queue, const Array<float, 2>& array) {
  const std::vector<float> all = to_host(queue, array);
  std::vector<double> sample;
  for (std::size_t i = 0; i < all.size(); i += (all.size() >> 20) | 1)
    sample.push_back(std::isinf(all[i]) ? -1 : all[i]);
  return sample;
}

std::vector<std::pair<std::string, ScatterStrategy>> strategies_for(const Case& given) {
  using enum ScatterStrategy;
  if (!on_gpu) return {{"copies", copies}, {"segments", segments}};
  std::vector<std::pair<std::string, ScatterStrategy>> all{
      {"atomics", atomics}, {"subgroups", subgroups}, {"segments", segments}};
  if (given.places * given.columns <= 4096) all.emplace_back("local_memory", local_memory);
  return all;
}

void run_case(Queue& queue, const std::string& folder, const Case& given, const Array<float>& values,
              double ms_per_byte) {
  const std::string saved = folder + "/scatter." + given.name;
  const std::vector<int> list = indices_of(given);
  save_raw(saved + ".indices", list);
  save(saved + ".shape", std::vector{static_cast<double>(given.columns), static_cast<double>(given.places)});
  const auto indices = to_device(queue, list);
  const Span<const float, 2> source(values.data(), given.rows, given.columns);
  const Span<const float, 2> table(values.data(), given.places, given.columns);
  Array<float, 2> result(queue, table.extents());
  const double floor = ms_per_byte * 4 * static_cast<double>(source.size() + table.size() + given.rows);
  const auto time = [&](const std::string& work, const std::function<void()>& call) {
    report(given.name + ": " + work, "adjoin", median_ms(queue, call));
    report(given.name + ": " + work, "the floor", floor);
  };

  const ScatterPlan plan(queue, indices, given.places);
  const auto reduce = [&](const std::string& work, auto op) {
    // An initial value makes each call start afresh, as the peers' zeroing does.
    const auto call = [&](const auto& by, ScatterStrategy strategy) {
      return [&, strategy] {
        scatter_into(queue, op, result, source, by, {.initial = op.template identity<float>(), .strategy = strategy});
      };
    };
    time(work, call(indices, ScatterStrategy::automatic));
    const std::vector<double> expected = sample_of(queue, result);
    save(saved + "." + work, expected);
    for (const auto& [name, strategy] : strategies_for(given)) {
      const double ms = median_ms(queue, call(indices, strategy));
      require_close(name, sample_of(queue, result), expected, 1e-3);
      report(given.name + ": " + work, "our " + name, ms);
      if (work == "sum" && name == "segments") report(given.name + ": deterministic sum", "adjoin", ms);
    }
    time("planned " + work, call(plan, ScatterStrategy::automatic));
    require_close("planned " + work, sample_of(queue, result), expected, 1e-3);
  };
  reduce("sum", Sum{});
  reduce("max", Max{});

  Array<float, 2> gathered(queue, source.extents());
  time("gather", [&] { gather_into(queue, gathered, table, indices); });
  save(saved + ".gather", sample_of(queue, gathered));
  report(given.name + ": building a plan of " + std::to_string(plan.bytes()) + " bytes", "adjoin",
         median_ms(queue, [&] { const ScatterPlan another(queue, indices, given.places); }));
}

void run(Queue& queue, const std::string& folder) {
  Array<float> values(queue, two_to(29));
  random::fill(queue, values, random::Generator(1).next(), random::UniformBetween<float>(-1, 1));
  save_raw(folder + "/scatter.values", to_host(queue, values));
  double ms_per_byte = 0;
  {
    // The host's `copy` may take one thread, so its floor comes from a kernel.
    Array<float> other(queue, values.size());
    const auto by_kernel = [&] { launch(queue, adjoin::detail::CopyElements{}, values.size(), other, values); };
    const double ms = std::min(median_ms(queue, [&] { copy(queue, other, values); }), median_ms(queue, by_kernel));
    ms_per_byte = ms / static_cast<double>(8 * values.size());
  }
  for (const Case& given :
       {Case{"wide rows", two_to(23), 64, two_to(19)}, Case{"sorted wide rows", two_to(23), 64, two_to(19), 1, true},
        Case{"skewed wide rows", two_to(23), 64, two_to(19), 4}, Case{"numbers", two_to(26), 1, two_to(20)},
        Case{"numbers in 64 places", two_to(26), 1, 64}, Case{"triples", two_to(25), 3, two_to(20)}})
    run_case(queue, folder, given, values, ms_per_byte);
}

const Suite suite("scatter", run);

}  // namespace
}  // namespace bench
