// What an expression that cannot be used throws, and the limits that one must keep to.
#pragma once

#include <adjoin/core/error.hpp>

namespace adjoin::molecular {

inline constexpr std::size_t max_expression_bytes = std::size_t{1} << 18;
inline constexpr int max_expression_nesting = 200;
/// With each sub-expression counted once, and with tables and angles written out in arithmetic.
inline constexpr int max_expression_operations = 20'000;

/// An expression has a syntax error or an unknown name, or passes a limit. The message gives the position.
class ExpressionError : public ArgumentError {
 public:
  ExpressionError(const std::string& message, std::string expression, std::size_t position)
      : ArgumentError(message), expression_(std::move(expression)), position_(position) {}

  [[nodiscard]] const std::string& expression() const { return expression_; }

  /// In characters, counted from 1.
  [[nodiscard]] std::size_t position() const { return position_; }

 private:
  std::string expression_;
  std::size_t position_;
};

}  // namespace adjoin::molecular
