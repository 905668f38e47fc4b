// Every operation on one type, with many items contending for a few cells.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/kernel.hpp>
#include <algorithm>
#include <span>

#include "../support.hpp"

namespace adjoin::test {

inline constexpr int cell_count = 5;
inline const Index contenders = on_gpu ? sized(5000, 300) : 40000;

// The oldest architecture of this backend, whose fallbacks the matrix forces too.
inline constexpr int oldest_architecture = build_target.backend == Backend::cuda ? 61 : (on_gpu ? 0x906 : 0);

// Checks that the olds, the news and the ends of each cell form one unbroken chain, slice by slice.
void check_chains(std::span<const std::byte> olds, std::span<const std::byte> news, std::span<const std::byte> before,
                  std::span<const std::byte> after, std::size_t slice);

// The meaning of each operation in plain C++.
template <AtomicOp Op, class T>
T plainly(const T& a, const T& b) {
  using Wide = std::conditional_t<std::integral<T>, std::uint64_t, T>;
  if constexpr (Op == AtomicOp::add)
    return static_cast<T>(static_cast<Wide>(a) + static_cast<Wide>(b));
  else if constexpr (Op == AtomicOp::sub)
    return static_cast<T>(static_cast<Wide>(a) - static_cast<Wide>(b));
  else if constexpr (Op == AtomicOp::mul)
    return static_cast<T>(static_cast<Wide>(a) * static_cast<Wide>(b));
  else if constexpr (Op == AtomicOp::div)
    return static_cast<T>(a / b);
  else if constexpr (Op == AtomicOp::min)
    return b < a ? b : a;
  else if constexpr (Op == AtomicOp::max)
    return a < b ? b : a;
  else if constexpr (Op == AtomicOp::bit_and)
    return static_cast<T>(a & b);
  else if constexpr (Op == AtomicOp::bit_or)
    return static_cast<T>(a | b);
  else if constexpr (Op == AtomicOp::bit_xor)
    return static_cast<T>(a ^ b);
  else if constexpr (Op == AtomicOp::modify || Op == AtomicOp::compare_exchange)
    return test::plainly<AtomicOp::add>(a, b);
  else
    return b;
}

// Operands for which the result is exact in every type, and so does not depend on the order.
template <class T>
T operand_for(AtomicOp op, Index item) {
  const bool rare = item % (contenders / 4 + 1) < cell_count;
  const bool seldom = item % (contenders / 20 + 1) < cell_count;
  const auto hash = static_cast<std::uint64_t>(item + 1) * 0x9e3779b97f4a7c15U;
  if constexpr (std::integral<T>) {
    if (op == AtomicOp::div) return rare ? 2 : 1;
    if (op == AtomicOp::bit_and) return static_cast<T>(~(std::uint64_t{seldom} << (hash >> 58)));
    if (op == AtomicOp::bit_or) return static_cast<T>(std::uint64_t{seldom} << (hash >> 58));
    return static_cast<T>((hash ^ (hash >> 29)) | (op == AtomicOp::mul ? 1 : 0));
  } else {
    if (op == AtomicOp::mul || op == AtomicOp::div) {
      if constexpr (!detail::is_vec<T>) return T{(rare ? 2.0F : 1.0F) * (hash >> 63 == 1 ? -1.0F : 1.0F)};
    }
    const bool ordering = op == AtomicOp::min || op == AtomicOp::max || op == AtomicOp::exchange;
    const float value = ordering ? static_cast<float>(hash >> 56) - 128 : (seldom ? 1.0F : 0.0F);
    if constexpr (Scalar<T> || NarrowFloat<T>) {
      T result = value;
      if constexpr (Differentiable<T>) std::ranges::fill(result.tangent, 2 * value);
      return result;
    } else {
      T result{};
      detail::for_each_scalar([&](auto& part) { part = value; }, result);
      return result;
    }
  }
}

template <class T, int Architecture>
struct Contend {
  template <AtomicOp Op>
  static constexpr bool has = atomic_method<T>(Op, {build_target.backend, Architecture}) != AtomicMethod::refused;

  ADJOIN_KERNEL void operator()(auto item, T* cells, auto olds, auto operands, AtomicOp op, bool fetch) const {
    const AtomicRef<T, Scope::device, Architecture> cell(cells + 1 + item.index() % cell_count);
    const T v = operands[item.index()];
    T old = v;
    // NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_TRY(name, fetch_name, operand)                          \
  if constexpr (has<AtomicOp::name>) {                                 \
    if (op == AtomicOp::name && fetch) old = cell.fetch_name(operand); \
    if (op == AtomicOp::name && !fetch) cell.name(operand);            \
  }
    // NOLINTEND(bugprone-macro-parentheses)
    const auto plus = [&](const T& x) { return static_cast<T>(Sum{}(x, v)); };
    ADJOIN_TRY(add, fetch_add, v)
    ADJOIN_TRY(sub, fetch_sub, v)
    ADJOIN_TRY(mul, fetch_mul, v)
    ADJOIN_TRY(div, fetch_div, v)
    ADJOIN_TRY(min, fetch_min, v)
    ADJOIN_TRY(max, fetch_max, v)
    ADJOIN_TRY(bit_and, fetch_and, v)
    ADJOIN_TRY(bit_or, fetch_or, v)
    ADJOIN_TRY(bit_xor, fetch_xor, v)
    ADJOIN_TRY(modify, fetch_modify, plus)
#undef ADJOIN_TRY
    if constexpr (has<AtomicOp::exchange>) {
      if (op == AtomicOp::exchange && fetch) old = cell.exchange(v);
      if (op == AtomicOp::exchange && !fetch) cell.store(operands[item.index() % cell_count]);
      if (op == AtomicOp::compare_exchange) {
        old = cell.load();
        while (!cell.compare_exchange(old, plus(old))) {
        }
      }
    }
    olds.store(item.index(), old);
  }
};

template <class T, int Architecture>
void check_operation(AtomicOp op, T (*meaning)(const T&, const T&), std::size_t slice) {
  std::vector<T> operands;
  for (Index item = 0; item < contenders; ++item) operands.push_back(test::operand_for<T>(op, item));
  // The first and last cells are never touched, and show that neighbours stay as they are.
  std::vector<T> before(cell_count + 2, test::operand_for<T>(AtomicOp::add, 0));
  if constexpr (std::integral<T>) std::ranges::fill(before, op == AtomicOp::bit_or ? 0 : std::numeric_limits<T>::max());
  std::vector<T> serial = before;
  for (Index item = 0; item < contenders; ++item) {
    T& cell = serial[1 + item % cell_count];
    cell = meaning(cell, operands[op == AtomicOp::exchange ? item % cell_count : item]);
  }
  const auto device_operands = to_device(queue(), operands);
  Array<T> olds(queue(), contenders);
  for (const bool fetch : {false, true}) {
    CAPTURE(op, fetch, Architecture);
    auto cells = to_device(queue(), before);
    launch(queue(), Contend<T, Architecture>{}, contenders, cells.data(), olds, device_operands, op, fetch);
    const std::vector<T> after = to_host(queue(), cells);
    if (op != AtomicOp::exchange || !fetch) {
      const auto reals = [](const std::vector<T>& values) {
        if constexpr (Differentiable<T>) {
          std::vector<typename T::Primal> parts;
          for (const T& dual : values) {
            parts.push_back(dual.value);
            parts.insert(parts.end(), std::begin(dual.tangent), std::end(dual.tangent));
          }
          return parts;
        } else {
          return values;
        }
      };
      CHECK((reals(after) == reals(serial)));
    }
    if (!fetch) continue;
    const std::vector<T> seen = to_host(queue(), olds);
    std::vector<T> news(contenders);
    std::ranges::transform(seen, operands, news.begin(), meaning);
    check_chains(std::as_bytes(std::span(seen)), std::as_bytes(std::span(news)),
                 std::as_bytes(std::span(before).subspan(1, cell_count)),
                 std::as_bytes(std::span(after).subspan(1, cell_count)), slice);
  }
}

// Loads and stores run as parts of compare_exchange and exchange.
template <class T, int Architecture = build_target.architecture, AtomicOp Op = AtomicOp::exchange>
void check_matrix() {
  if constexpr (Contend<T, Architecture>::template has<Op>) {
    std::size_t slice = sizeof(T);
    if constexpr (adds_by_component<T> && (Op == AtomicOp::add || Op == AtomicOp::sub))
      slice = sizeof(detail::Part<0, T>);
    test::check_operation<T, Architecture>(Op, &plainly<Op, T>, slice);
  }
  if constexpr (Op != AtomicOp::modify) {
    test::check_matrix<T, Architecture, static_cast<AtomicOp>(static_cast<int>(Op) + 1)>();
  } else if constexpr (Architecture != oldest_architecture && !std::integral<T>) {
    // Integers are done alike on every architecture.
    test::check_matrix<T, oldest_architecture>();
  }
}

}  // namespace adjoin::test
