// A stable radix sort by key that runs as stages of another kernel, whose groups are one sub-group of 32.
#pragma once

#include <adjoin/backends/language/stages.hpp>

namespace adjoin::detail {

// Each pass has three stages: count the digits in each chunk, scan each digit's counts over the chunks, and move the
// keys. Keys and values go back and forth between the two rows of their arrays. They start in `first_row()`, so that
// they end in row 0.
//
// A stage is too short to fill a GPU, so it lasts as long as one group waits for memory. Each lane therefore asks for
// all that it needs before it uses any.
class StagedSort {
 public:
  static constexpr int width = 32;
  static constexpr int most_digit_bits = 9;
  static constexpr int chunk_size = 256;
  static constexpr Index local_ints = (1 << most_digit_bits) + 2 * chunk_size;

  StagedSort(int count, int key_bits)
      : count_(count),
        passes_(detail::ceil_div(key_bits, int{most_digit_bits})),
        digit_bits_(detail::ceil_div(key_bits, passes_)) {}

  ADJOIN_INLINE int first_row() const { return passes_ % 2; }

  // The table has a row for each digit, with a column for each chunk and one for the total.
  [[nodiscard]] static Indices<2> table_extents(Index count) {
    return {1 << most_digit_bits, detail::ceil_div(count, Index{chunk_size}) + 1};
  }

  // `tallies` is a local array of `local_ints`.
  template <class Group>
  ADJOIN_INLINE void operator()(const Group& group, Stages<Group>& stages, const auto& keys, const auto& values,
                                const auto& table, const auto& tallies) const {
    const int chunks = detail::ceil_div(count_, int{chunk_size});
    const int digits = 1 << digit_bits_;
    for (int pass = 0; pass < passes_; ++pass) {
      const int from = (passes_ - pass) % 2;
      const auto digit_of = [&](auto key)
                                ADJOIN_LAMBDA { return static_cast<int>(key >> (pass * digit_bits_)) & (digits - 1); };

      stages.run(chunks, [&](int chunk) ADJOIN_LAMBDA {
        group.each_of(digits, [&](int digit) ADJOIN_LAMBDA { tallies.store(digit, 0); });
        each_loaded<chunk_size>(
            group, size_of(chunk), [&](int k) ADJOIN_LAMBDA { return keys(from, chunk * chunk_size + k); },
            [&](int /*k*/, auto key) ADJOIN_LAMBDA { tallies.add(digit_of(key), 1); });
        group.each_of(digits, [&](int digit) ADJOIN_LAMBDA { table.store({digit, chunk}, tallies[digit]); });
      });

      stages.run(digits, [&](int digit) ADJOIN_LAMBDA {
        const int total = scan(
            group, chunks, [&](int chunk) ADJOIN_LAMBDA { return table(digit, chunk); },
            [&](int chunk, int before) ADJOIN_LAMBDA { table.store({digit, chunk}, before); });
        group.once([&]() ADJOIN_LAMBDA { table.store({digit, chunks}, total); });
      });

      stages.run(chunks, [&](int chunk) ADJOIN_LAMBDA {
        // Each tally becomes the position of the next key with that digit. The chunk's keys and values follow them.
        scan(
            group, digits, [&](int digit) ADJOIN_LAMBDA { return table(digit, chunks); },
            [&](int digit, int before) ADJOIN_LAMBDA { tallies.store(digit, before); });
        each_loaded<most_digits>(
            group, digits, [&](int digit) ADJOIN_LAMBDA { return table(digit, chunk); },
            [&](int digit, int before) ADJOIN_LAMBDA { tallies.store(digit, tallies[digit] + before); });
        each_loaded<chunk_size>(
            group, size_of(chunk),
            [&](int k) ADJOIN_LAMBDA {
              return Vec<int, 2>{static_cast<int>(keys(from, chunk * chunk_size + k)),
                                 values(from, chunk * chunk_size + k)};
            },
            [&](int k, const Vec<int, 2>& pair) ADJOIN_LAMBDA {
              tallies.store(keys_start + k, pair[0]);
              tallies.store(values_start + k, pair[1]);
            });
        // The keys are moved `width` at a time. Each lane counts the earlier lanes with its digit, which keeps the sort
        // stable. It does so without a branch, after which each load would wait for the one before.
        for (int first = 0; first < size_of(chunk); first += width) {
          const int held = adjoin::min(size_of(chunk) - first, int{width});
          const auto key_at = [&](int k) ADJOIN_LAMBDA -> int { return tallies[keys_start + first + k]; };
          group.each_of(held, [&](int k) ADJOIN_LAMBDA {
            int place = tallies[digit_of(key_at(k))];
            ADJOIN_UNROLL
            for (int other = 0; other < (on_gpu ? width - 1 : k); ++other)
              place += static_cast<int>(other < k) & static_cast<int>(digit_of(key_at(other) ^ key_at(k)) == 0);
            keys.store({1 - from, place}, static_cast<std::uint32_t>(key_at(k)));
            values.store({1 - from, place}, tallies[values_start + first + k]);
          });
          group.each_of(held, [&](int k) ADJOIN_LAMBDA { tallies.add(digit_of(key_at(k)), 1); });
        }
      });
    }
  }

 private:
  static constexpr int most_digits = 1 << most_digit_bits;
  static constexpr int keys_start = most_digits;
  static constexpr int values_start = keys_start + chunk_size;

  ADJOIN_INLINE int size_of(int chunk) const { return adjoin::min(count_ - chunk * chunk_size, int{chunk_size}); }

  // Calls `use(k, read(k))` for each k below `count`, which is from 1 to `Most`.
  template <int Most>
  ADJOIN_INLINE static void each_loaded(const auto& group, int count, const auto& read, const auto& use) {
    if constexpr (!on_gpu) return group.each_of(count, [&](int k) ADJOIN_LAMBDA { use(k, read(k)); });
    group.each([&](auto item) ADJOIN_LAMBDA {
      decltype(read(0)) loaded[Most / width];
      adjoin::unrolled<Most / width>(
          [&](int j) ADJOIN_LAMBDA { loaded[j] = read(adjoin::min(j * width + item.lane(), count - 1)); });
      adjoin::unrolled<Most / width>([&](int j) ADJOIN_LAMBDA {
        if (j * width + item.lane() < count) use(j * width + item.lane(), loaded[j]);
      });
    });
  }

  // Calls `write(k, the sum of read(j) for j < k)` for each k, and returns the whole sum. Each lane takes a run of
  // terms.
  ADJOIN_INLINE static int scan(const auto& group, int count, const auto& read, const auto& write) {
    constexpr int run = on_gpu ? most_digits / width : 1;
    int total = 0;
    for (int first = 0; first < count; first += run * width) {
      auto before = group.private_value(Vec<int, run>{});
      auto own_sums = group.private_value(0);
      group.each([&](auto item) ADJOIN_LAMBDA {
        adjoin::unrolled<run>([&](int j) ADJOIN_LAMBDA {
          const int k = first + run * item.lane() + j;
          before[item][j] = own_sums[item];
          own_sums[item] += read(adjoin::min(k, count - 1)) * static_cast<int>(k < count);
        });
      });
      const auto sums = group.subgroup_inclusive_scan(own_sums);
      group.each([&](auto item) ADJOIN_LAMBDA {
        adjoin::unrolled<run>([&](int j) ADJOIN_LAMBDA {
          const int k = first + run * item.lane() + j;
          if (k < count) write(k, total + sums[item] - own_sums[item] + before[item][j]);
        });
      });
      total += group.broadcast(sums, width - 1);
    }
    return total;
  }

  int count_;
  int passes_;
  int digit_bits_;
};

}  // namespace adjoin::detail
