// What the tests of programs that misuse or move their arrays share: two small kernels, and a check of warnings.
#pragma once

#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin::test::products {

using Reals = std::vector<double>;

inline Array<double> reals(const Reals& values) { return to_device(queue(), values); }

struct Multiply {
  static constexpr const char* label = "test::multiply";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto a, auto b) const {
    y.store(item.index(), a[item.index()] * b[item.index()]);
  }
};

struct Dot {
  static constexpr const char* label = "test::dot";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto total, auto a, auto b) const {
    total.add(a[item.index()] * b[item.index()]);
  }
};

void multiply(auto& q, auto& y, const auto& a, const auto& b) {
  launch(q, Multiply{}, span_of(y).size(), y, read_only(a), read_only(b));
}

void add_dot(auto& q, auto& total, const auto& a, const auto& b) {
  launch(q, Dot{}, span_of(a).size(), sum_into(total), read_only(a), read_only(b));
}

// Turns warnings into errors, or back, for one test.
class WarningsAsErrors {
 public:
  explicit WarningsAsErrors(bool on) : before_(set_warnings_as_errors(on)) {}
  WarningsAsErrors(const WarningsAsErrors&) = delete;
  WarningsAsErrors& operator=(const WarningsAsErrors&) = delete;
  ~WarningsAsErrors() { set_warnings_as_errors(before_); }

 private:
  bool before_;
};

// The action must give this warning and no other, and none if the warning is meant.
inline void check_warns(Warning warning, const std::function<void()>& action, const std::vector<std::string>& parts) {
  const WarningsAsErrors strict(true);
  check_throws<DerivativeError>(action, parts);
  const Intended meant(warning);
  CHECK_NOTHROW(action());
}

// The gradient of `loss` at x.
template <class Program>
Reals gradient_at(const Reals& at, const Program& program) {
  auto x = reals(at);
  auto d_x = zeros<double>(queue(), x.size());
  auto loss = reals({0});
  gradient(queue(), [&](auto& q) { program(q, loss, x); }, loss, Duplicated{x, d_x});
  return reals_of(d_x);
}

}  // namespace adjoin::test::products
