// Atomics beside Kokkos's own, in the same kernel: each item updates one cell, alone or with many others.
#include <adjoin/kernel.hpp>

#include "plain.hpp"

namespace bench {
namespace {

using namespace adjoin;

enum class Way { ours, kokkos, aggregated };

template <class T>
using KokkosType = std::conditional_t<std::same_as<T, Half>, Kokkos::Experimental::half_t,
                                      std::conditional_t<std::same_as<T, Complex<double>>, Kokkos::complex<double>, T>>;

constexpr Index updates = 1 << 24;
constexpr Index items = updates / 4;

// Several updates for each item, or the rate at which groups start would hide the rate of the atomics.
template <class T, AtomicOp Op, Way W>
struct Update {
  ADJOIN_KERNEL void operator()(auto item, auto cells, auto operands) const {
    Vec<T, updates / items> values;
    unrolled<updates / items>([&](int k) { values[k] = operands[item.index() + k * items]; });
    unrolled<updates / items>(
        [&](int k) { update(cells, (item.index() + k * items) & (cells.size() - 1), values[k]); });
  }

  ADJOIN_INLINE static void update(const auto& cells, Index at, const T& value) {
    [[maybe_unused]] T* const cell = cells.address(at);
    if constexpr (W == Way::aggregated) {
      AtomicRef(cell).aggregated_add(value);
    } else if constexpr (W == Way::ours) {
      if constexpr (Op == AtomicOp::add) cells.add(at, value);
      if constexpr (Op == AtomicOp::mul) AtomicRef(cell).mul(value);
      if constexpr (Op == AtomicOp::max) AtomicRef(cell).max(value);
      if constexpr (Op == AtomicOp::bit_or) AtomicRef(cell).bit_or(value);
    } else {
      auto* const theirs = reinterpret_cast<KokkosType<T>*>(cell);
      const auto operand = *reinterpret_cast<const KokkosType<T>*>(&value);
      if constexpr (Op == AtomicOp::add) Kokkos::atomic_add(theirs, operand);
      if constexpr (Op == AtomicOp::mul) Kokkos::atomic_mul(theirs, operand);
      if constexpr (Op == AtomicOp::max) Kokkos::atomic_max(theirs, operand);
      if constexpr (Op == AtomicOp::bit_or) Kokkos::atomic_or(theirs, operand);
    }
  }
};

// Operands are small whole numbers, or near 1 in a product, so that the order hardly changes the result.
template <class T, AtomicOp Op, Way Ours = Way::ours, Way Theirs = Way::kokkos>
void race(Queue& queue, const std::string& name, std::initializer_list<Index> cell_counts = {updates, 16384}) {
  std::vector<T> values;
  for (const double u : random_reals(updates, 1, 0, 1)) {
    const double value = Op == AtomicOp::mul ? 1 + (u - 0.5) / 64 : std::floor(u * (Op == AtomicOp::add ? 2 : 1 << 20));
    values.push_back(T{static_cast<std::conditional_t<Arithmetic<T>, T, double>>(value)});
  }
  const auto operands = to_device(queue, values);
  for (const Index count : cell_counts) {
    const std::string work = name + (count == updates ? ", uncontended" : ", " + std::to_string(count) + " cells");
    Array<T> cells(queue, count);
    const auto time = [&](const auto& kernel, const char* by) {
      const auto run = [&](bool reset) {
        if (reset) fill(queue, cells, T{1});
        launch(queue, kernel, items, cells, operands);
      };
      // A maximum has work to do only on fresh cells.
      report(work, by, median_ms(queue, [&] { run(Op == AtomicOp::max); }));
      run(true);
      return reals_of(queue, cells);
    };
    const auto ours = time(Update<T, Op, Ours>{}, "adjoin");
    require_close(work, ours, time(Update<T, Op, Theirs>{}, Theirs == Way::kokkos ? "Kokkos" : "plain add"),
                  Op == AtomicOp::mul ? 1e-5 : 0);
  }
}

void run(Queue& queue, const std::string& /*folder*/) {
  race<int, AtomicOp::add>(queue, "int32 add", {updates, 16384, 1});
  race<std::int64_t, AtomicOp::max>(queue, "int64 max");
  race<unsigned, AtomicOp::bit_or>(queue, "uint32 or");
  race<std::int16_t, AtomicOp::add>(queue, "int16 add");
  race<float, AtomicOp::add>(queue, "float add", {updates, 16384, 1});
  race<double, AtomicOp::add>(queue, "double add");
  race<float, AtomicOp::max>(queue, "float max", {updates, 16384, 1});
  race<double, AtomicOp::mul>(queue, "double mul");
  race<Half, AtomicOp::add>(queue, "half add");
  race<Complex<double>, AtomicOp::add>(queue, "complex double add");
  race<float, AtomicOp::add, Way::aggregated, Way::ours>(queue, "aggregated float add", {1});
}

const Suite suite("atomics", run);

}  // namespace
}  // namespace bench
