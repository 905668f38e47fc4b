// Requests that cannot be met raise typed errors, and leave the queue usable.
#include <adjoin/kernel.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_throws;
using test::queue;

struct Nothing {
  ADJOIN_KERNEL void operator()(auto /*item*/) const {}
};

struct Fixed {
  static constexpr Vec group_shape{4, 8};
  ADJOIN_KERNEL void operator()(auto /*item*/) const {}
};

struct TouchLocal {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto out, auto tile) const {
    group.once([&] { tile.store(tile.size() - 1, 9); });
    group.once([&] { out.store(0, tile[tile.size() - 1]); });
  }
};

void check_limit(const LimitError& error, Index requested, Index limit) {
  CHECK(error.requested() == requested);
  CHECK(error.limit() == limit);
  test::check_message(error.what(), {std::to_string(requested), std::to_string(limit)});
  auto values = zeros<int>(queue(), 2);
  fill(queue(), values, 3);
  CHECK(to_host(queue(), values) == std::vector{3, 3});
}

TEST_CASE("a launch that cannot run gives the request and the limit") {
  Queue& q = queue();
  check_limit(check_throws<LaunchError>([&] { launch(q, Nothing{}, NDRange{9, 9}.in_groups_of(64, 32)); }, {"Nothing"}),
              2048, 1024);
  check_limit(check_throws<LaunchError>([&] { launch(q, Nothing{}, NDRange{9}.in_groups_of(0)); }, {}), 0, 1);
  check_limit(check_throws<LaunchError>([&] { launch(q, Nothing{}, NDRange{0, -3}); }, {"negative"}), -3, 0);
  check_limit(
      check_throws<LaunchError>([&] { launch(q, Fixed{}, NDRange{9, 9}.in_groups_of(4, 16)); }, {"fixes (4, 8)"}), 16,
      8);
  check_throws<LaunchError>([&] { launch(q, Nothing{}, NDRange{Index{1} << 40, Index{1} << 40}); }, {"more than"});
}

TEST_CASE("local memory can be used up to the limit, and no further") {
  const Index limit = queue().info().max_local_bytes;
  Array<int> out(queue(), 1);
  launch(queue(), TouchLocal{}, NDRange{1024}.in_groups_of(1024), out, local<char>(limit));
  CHECK(to_host(queue(), out)[0] == 9);
  check_limit(check_throws<LaunchError>([&] { launch(queue(), TouchLocal{}, 1, out, local<char>(limit + 16)); },
                                        {"local memory"}),
              limit + 16, limit);
}

TEST_CASE("an allocation that fails gives the request and the limit") {
  Queue& q = queue();
  const auto error = check_throws<AllocationError>([&] { const Array<char> huge(q, Index{1} << 50); }, {});
  check_limit(error, Index{1} << 50, error.limit());
  check_throws<AllocationError>([&] { const Array<double, 2> huge(q, Index{1} << 40, Index{1} << 40); }, {"more than"});
  check_throws<AllocationError>([&] { const PinnedArray<char> huge(q, Index{1} << 50); }, {"pinned"});
  check_throws<ShapeError>([&] { const Array<char, 2> negative(q, 2, -1); }, {"(2, -1)"});
}

TEST_CASE("a missing device is named") {
  const int count = device_count();
  const auto error =
      check_throws<NoDeviceError>([&] { const Queue missing({.device = count}); }, {"device " + std::to_string(count)});
  CHECK(error.requested() == count);
  CHECK(error.limit() == count);
}

struct StoreAt {
  ADJOIN_KERNEL void operator()(auto item, auto values, int shift) const {
    values.store((item.index() + shift) % 4, 1);
  }
};

struct StoreBetweenPhases {
  ADJOIN_KERNEL void operator()(Workgroup auto /*group*/, auto values) const { values.add(0, 1); }
};

TEST_CASE("shapes and the rules of the language are checked") {
  auto values = zeros<int>(queue(), 4);
  check_throws<ShapeError>([&] { copy(queue(), values, std::vector<int>(3)); }, {"(3)", "(4)"});
  check_throws<ArgumentError>([&] { copy(queue(), values.span().rows(0, 3), values.span().rows(1, 3)); }, {"overlap"});
  check_throws<ShapeError>([&] { sum_into(values); }, {"(4)", "(1)"});
  check_throws<ShapeError>([&] { launch(queue(), StoreAt{}, 5, own(values), 0); }, {"own()"});
  launch(queue(), StoreAt{}, 4, own(values), 1);
  check_throws<KernelError>([] { queue().synchronize(); }, {"StoreAt", "own()"});
  launch(queue(), StoreBetweenPhases{}, 4, values);
  check_throws<KernelError>([] { queue().synchronize(); }, {"outside a phase"});
  CHECK(to_host(queue(), values) == std::vector<int>(4, 0));
}

struct CheckDigits {
  static constexpr int too_large = 1;

  ADJOIN_KERNEL void operator()(auto item, auto visits, auto digits, Reporter reporter) const {
    const int digit = digits[item.index()];
    if (digit < 0) reporter.report(item.index());
    if (digit > 9) reporter[too_large].report(item.index(), digit, 9);
    visits.add(0, 1);
  }
};

TEST_CASE("a kernel's own fault is thrown once, with its type and numbers, and its items go on") {
  static constexpr Fault faults[]{fault<ArgumentError>("digit {0} is negative"),
                                  fault<IndexError>("{1} is above {2} at {0}")};
  auto visits = zeros<int>(queue(), 1);
  const auto check_digits = [&](const std::vector<int>& values) {
    const auto digits = to_device(queue(), values);
    launch(queue(), CheckDigits{}, digits.size(), visits, digits, Reporter(queue(), "check_digits", faults));
    queue().synchronize();
  };
  check_throws<ArgumentError>([&] { check_digits({1, 2, -3}); }, {"check_digits", "digit 2 is negative"});
  check_throws<IndexError>([&] { check_digits({1, 12, 3}); }, {"check_digits", "12 is above 9 at 1"});
  check_throws<IndexError>([&] { check_digits(std::vector<int>(1000, 10)); }, {"10 is above 9 at "});
  CHECK_NOTHROW(check_digits({1, 2, 3}));
  CHECK(to_host(queue(), visits)[0] == 1009);
}

}  // namespace
}  // namespace adjoin
