// Spreads a request to stop from one rank to all.
#include <adjoin/fit/ranks.hpp>
#include <algorithm>
#include <vector>

namespace adjoin::fit {

void Cancellation::poll() const {
  if (const int code = stop_code_ ? stop_code_() : 0; code != 0) throw Cancelled{code};
}

void Cancellation::run_local(const std::function<void()>& work) const {
  // Each rank fills only its own element, so the sum gathers the codes of all.
  std::vector<double> codes(ranks_->size);
  try {
    work();
    poll();
  } catch (const Cancelled& cancelled) {
    codes[ranks_->rank] = cancelled.code;
  }
  ranks_->sum(codes);
  if (const double code = std::ranges::max(codes); code != 0) throw Cancelled{static_cast<int>(code)};
}

}  // namespace adjoin::fit
