// Spreads results, messages and requests to stop from one rank to all, by nothing but sums.
#include <fmt/format.h>

#include <adjoin/fit/common/context.hpp>
#include <algorithm>
#include <cstring>
#include <numeric>

namespace adjoin::fit::detail {

void Context::refuse(const std::string& text) {
  if (!options.trust_frames)
    throw io::FileError(fmt::format("{}\nIf the frames are right as they are, use {}.", text, option("trust_frames")));
  warn(text);
}

void Context::poll() const {
  if (const int code = stop_code ? stop_code() : 0; code != 0) throw Cancelled{code};
}

void Context::run_local(const std::function<void()>& work) const {
  // Each rank fills only its own element, so the sum gathers the codes of all.
  std::vector<double> codes(ranks.size);
  try {
    work();
    poll();
  } catch (const Cancelled& cancelled) {
    codes[ranks.rank] = cancelled.code;
  }
  ranks.sum(codes);
  if (const double code = std::ranges::max(codes); code != 0) throw Cancelled{static_cast<int>(code)};
}

// A double holds any 32 bits exactly, as a whole number.
void Context::share_bytes(std::span<std::byte> bytes) const {
  if (ranks.size == 1 || bytes.empty()) return;
  std::vector<std::uint32_t> words(bytes.size() / sizeof(std::uint32_t) + 1);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  std::vector<double> numbers(words.begin(), words.end());
  ranks.sum(numbers);
  std::ranges::transform(numbers, words.begin(), [](double number) { return static_cast<std::uint32_t>(number); });
  std::memcpy(bytes.data(), words.data(), bytes.size());
}

void Context::share_messages(std::size_t first) {
  if (ranks.size == 1) return;
  std::string own;
  for (const Message& message : std::span(messages).subspan(first))
    own += (message.is_warning ? 'W' : 'N') + message.text + '\0';
  messages.resize(first);
  std::vector<Index> sizes(ranks.size);
  sizes[ranks.rank] = std::ssize(own);
  share(sizes);
  std::vector<char> all(std::reduce(sizes.begin(), sizes.end()));
  std::ranges::copy(own, all.begin() + std::reduce(sizes.begin(), sizes.begin() + ranks.rank));
  share(all);
  for (std::size_t at = 0; at < all.size(); at += messages.back().text.size() + 2)
    messages.push_back({.is_warning = all[at] == 'W', .text = &all[at + 1]});
}

}  // namespace adjoin::fit::detail
