// An operation with derivatives of its own, as a step of a program: here a call that Adjoin cannot look into.
#include <adjoin/ad.hpp>
#include <algorithm>

#include "expect.hpp"

using namespace adjoin;

// It reverses an array on the host. That is linear and its own transpose, so it also maps tangents and adjoints.
struct Flip {
  static constexpr bool is_linear = true;
  Span<double> x;

  void run(Queue& queue) const {
    std::vector<double> values = to_host(queue, x);
    std::ranges::reverse(values);
    copy(queue, x, values);
    queue.synchronize();
  }
  void forward(Queue& queue, auto& tangents) const { Flip{tangents.of(x)}.run(queue); }
  void reverse(Queue& queue, auto& adjoints) const { Flip{adjoints.of(x)}.run(queue); }
};

int main() try {
  Queue queue;
  auto x = to_device<double>(queue, {1, 2, 3});
  auto d_x = to_device<double>(queue, {1, 0, 0});
  const auto program = [&](auto& q) { run_operation(q, Flip{x}, x); };

  vjp(queue, program, Duplicated{x, d_x});
  const bool right = expect("x", to_host(queue, x), {3, 2, 1}) && expect("adjoint", to_host(queue, d_x), {0, 0, 1});
  jvp(queue, program, Duplicated{x, d_x});
  return right && expect("tangent", to_host(queue, d_x), {1, 0, 0}) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
