// Samples memory, and compares it with its samples.
#include <adjoin/ad/program/watch.hpp>

namespace adjoin::detail {
namespace {

constexpr Index word_bytes = 8;
constexpr Index samples_in_chunk = 8;

}  // namespace

template <class Visit>
void Watch::for_each_sample(Chunk& chunk, Bytes memory, const Visit& visit) {
  const Bytes part =
      between(std::max(memory.data(), chunk.memory.data()), std::min(end_of(memory), end_of(chunk.memory)));
  std::vector<std::byte> downloaded;
  if (!queue_->info().shares_host_memory) downloaded = to_host(*queue_, part);
  const std::byte* const present = downloaded.empty() ? part.data() : downloaded.data();
  const Index first = part.data() - chunk.memory.data();
  const Index end = first + part.size();
  for (Index word = first / chunk.stride; word * chunk.stride < end; ++word) {
    const Index start = word * chunk.stride;
    for (Index at = std::max(start, first); at < std::min(start + word_bytes, end); ++at) {
      if (!visit(chunk.memory.data() + at, present[at - first], chunk.seen[word * word_bytes + at - start])) return;
    }
  }
}

void Watch::add_chunk(Bytes memory, const LastUse& last) {
  const Index words = ceil_div(memory.size(), word_bytes);
  // An odd number of words apart, the samples fall on different fields of the elements.
  const Index stride = word_bytes * (depth_ == Depth::everything ? 1 : (words / samples_in_chunk) | 1);
  chunks_[memory.data()] = {memory, stride, std::vector<std::byte>(ceil_div(memory.size(), stride) * word_bytes), last};
}

void Watch::note(const LastUse& last) {
  const Bytes memory = last.use.memory;
  if (depth_ == Depth::nothing || memory.size() == 0) return;
  // The gaps of a strided array belong to others, who may change them.
  if (last.use.is_dense) {
    std::byte* next = memory.data();
    for (auto [chunk, end] = overlapping(chunks_, memory); chunk != end; ++chunk) {
      if (next < chunk->first) add_chunk(between(next, chunk->first), last);
      next = end_of(chunk->second.memory);
    }
    if (next < end_of(memory)) add_chunk(between(next, end_of(memory)), last);
  }
  for (auto [chunk, end] = overlapping(chunks_, memory); chunk != end; ++chunk) {
    if (last.use.is_dense && contains(memory, chunk->second.memory)) {
      chunk->second.last = last;
    } else {
      chunk->second.last.use.is_saved = chunk->second.last.use.is_saved && last.use.is_saved;
    }
    for_each_sample(chunk->second, memory, [](const std::byte* /*address*/, std::byte present, std::byte& seen) {
      seen = present;
      return true;
    });
  }
}

void Watch::stop() {
  depth_ = Depth::nothing;
  chunks_.clear();
}

void Watch::compare(Bytes memory, const Report& report) {
  for (auto [chunk, end] = overlapping(chunks_, memory); chunk != end; ++chunk) {
    const LastUse& last = chunk->second.last;
    for_each_sample(chunk->second, memory, [&](const std::byte* address, std::byte present, std::byte seen) {
      if (present != seen) report(address, last);
      return present == seen;
    });
  }
}

void Watch::compare_all(const Report& report) {
  // An input that no step has used may have been freed.
  for (const auto& [begin, chunk] : chunks_) {
    if (chunk.last.position > 0) compare(chunk.memory, report);
  }
}

}  // namespace adjoin::detail
