// A stable radix sort by key that runs as stages of another kernel, whose groups are one sub-group of 32.
#pragma once

#include <adjoin/backends/language/stages.hpp>

namespace adjoin::detail {

// Each pass has three stages: count the digits in each chunk, scan each digit's counts over the chunks, and move the
// keys. Keys and values go back and forth between the two rows of their arrays. They start in `first_row()`, so that
// they end in row 0.
class StagedSort {
 public:
  static constexpr int width = 32;
  static constexpr int most_digit_bits = 9;
  static constexpr Index local_ints = (1 << most_digit_bits) + width;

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
      const auto digit_of = [&](int k) ADJOIN_LAMBDA {
        return static_cast<int>(keys(from, k) >> (pass * digit_bits_)) & (digits - 1);
      };

      stages.run(chunks, [&](int chunk) ADJOIN_LAMBDA {
        group.each_of(digits, [&](int digit) ADJOIN_LAMBDA { tallies.store(digit, 0); });
        group.each_of(size_of(chunk), [&](int k) ADJOIN_LAMBDA { tallies.add(digit_of(chunk * chunk_size + k), 1); });
        group.each_of(digits, [&](int digit) ADJOIN_LAMBDA { table.store({digit, chunk}, tallies[digit]); });
      });

      stages.run(digits, [&](int digit) ADJOIN_LAMBDA {
        const int total = scan(
            group, chunks, [&](int chunk) ADJOIN_LAMBDA { return table(digit, chunk); },
            [&](int chunk, int before) ADJOIN_LAMBDA { table.store({digit, chunk}, before); });
        group.once([&]() ADJOIN_LAMBDA { table.store({digit, chunks}, total); });
      });

      stages.run(chunks, [&](int chunk) ADJOIN_LAMBDA {
        group.each_of(digits, [&](int digit) ADJOIN_LAMBDA { tallies.store(digit, table(digit, chunks)); });
        scan(
            group, digits, [&](int digit) ADJOIN_LAMBDA { return tallies[digit]; },
            [&](int digit, int before) ADJOIN_LAMBDA { tallies.store(digit, before); });
        group.each_of(digits,
                      [&](int digit) ADJOIN_LAMBDA { tallies.store(digit, tallies[digit] + table(digit, chunk)); });
        // Each tally now holds the position of the next key with that digit. The keys are moved `width` at a time.
        // Their digits are stored after the tallies, so that each lane can count the earlier lanes with its digit and
        // keep the sort stable.
        for (int done = 0; done < size_of(chunk); done += width) {
          const int first = chunk * chunk_size + done;
          const int held = adjoin::min(size_of(chunk) - done, int{width});
          group.each_of(held, [&](int k) ADJOIN_LAMBDA { tallies.store(digits + k, digit_of(first + k)); });
          group.each_of(held, [&](int k) ADJOIN_LAMBDA {
            const int digit = tallies[digits + k];
            int place = tallies[digit];
            for (int other = 0; other < k; ++other) place += static_cast<int>(tallies[digits + other] == digit);
            keys.store({1 - from, place}, keys(from, first + k));
            values.store({1 - from, place}, values(from, first + k));
          });
          group.each_of(held, [&](int k) ADJOIN_LAMBDA { tallies.add(tallies[digits + k], 1); });
        }
      });
    }
  }

 private:
  static constexpr int chunk_size = 256;

  ADJOIN_INLINE int size_of(int chunk) const { return adjoin::min(count_ - chunk * chunk_size, int{chunk_size}); }

  // Calls `write(k, the sum of read(j) for j < k)` for each k, and returns the whole sum.
  ADJOIN_INLINE static int scan(const auto& group, int count, const auto& read, const auto& write) {
    int total = 0;
    for (int first = 0; first < count; first += width) {
      auto terms = group.private_value(0);
      group.each([&](auto item) ADJOIN_LAMBDA {
        if (first + item.lane() < count) terms[item] = read(first + item.lane());
      });
      const auto sums = group.subgroup_inclusive_scan(terms);
      group.each([&](auto item) ADJOIN_LAMBDA {
        if (first + item.lane() < count) write(first + item.lane(), total + sums[item] - terms[item]);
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
