// The bounds checks. This file is a program of its own, built with them on.
#include <adjoin/kernel.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

struct Reach {
  static constexpr const char* label = "reach";

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto grid, auto tile, int way, int index) const {
    group.once([&] {
      if (way == 0) grid.store({0, 0}, grid(1, index));
      if (way == 1) grid.store({0, index}, 1);
      if (way == 2) grid.add({0, index}, 1);
      if (way == 3) grid.atomic({0, index}).max(1);
      if (way == 4) tile.store({0, index}, 1);
    });
  }
};

TEST_CASE("an index out of bounds names the kernel and the index, and touches nothing") {
  auto grid = zeros<int>(queue(), 2, 3);
  for (int way = 0; way < 5; ++way) {
    for (const int index : {3, -1}) {
      launch(queue(), Reach{}, 1, grid, local<int, 2, 3>(), way, index);
      test::check_throws<IndexError>([] { queue().synchronize(); },
                                     {"reach: index " + std::to_string(index), "dimension 1", "extent 3"});
    }
  }
  CHECK(to_host(queue(), grid) == std::vector<int>(6, 0));
}

}  // namespace
}  // namespace adjoin
