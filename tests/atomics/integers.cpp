// The matrix of operations on integers.
#include "matrix.hpp"

namespace adjoin {

void test::check_chains(std::span<const std::byte> olds, std::span<const std::byte> news,
                        std::span<const std::byte> before, std::span<const std::byte> after, std::size_t slice) {
  const std::size_t period = before.size();
  for (std::size_t offset = 0; offset < period; offset += slice) {
    const auto values = [&](std::span<const std::byte> many, std::span<const std::byte> one) {
      std::vector<std::string_view> all{{reinterpret_cast<const char*>(&one[offset]), slice}};
      for (std::size_t at = offset; at < many.size(); at += period)
        all.emplace_back(reinterpret_cast<const char*>(&many[at]), slice);
      std::ranges::sort(all);
      return all;
    };
    CHECK((values(olds, after) == values(news, before)));
  }
}

namespace {

TEMPLATE_TEST_CASE("every operation on integers", "", std::int8_t, std::uint8_t, std::int16_t, std::uint16_t,
                   std::int32_t, std::uint32_t, std::int64_t, std::uint64_t) {
  test::check_matrix<TestType>();
}

}  // namespace
}  // namespace adjoin
