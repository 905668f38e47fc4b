// What every step of a fit is given: its input, its ranks, the way to stop early, and the way to warn.
#pragma once

#include <adjoin/fit/common/ranks.hpp>
#include <adjoin/fit/common/result.hpp>

namespace adjoin::fit::detail {

// Unwinds a fit that its caller has asked to stop. `Fit::run` catches it.
struct Cancelled {
  int code;
};

struct Context {
  std::vector<Molecule> molecules;
  Options options;
  Ranks ranks;
  std::function<int()> stop_code{};  // If it is empty, the fit never stops early.
  std::vector<Message> messages{};

  // For each molecule, the first that has its name, and so its System.
  std::vector<Index> first_with_name{};

  [[nodiscard]] Index molecule_count() const { return std::ssize(molecules); }
  [[nodiscard]] std::string option(std::string_view name) const { return options.spell_option(name); }

  void warn(std::string text) { messages.push_back({.is_warning = true, .text = std::move(text)}); }
  void note(std::string text) { messages.push_back({.is_warning = false, .text = std::move(text)}); }

  // For data that is surely wrong. Throws `io::FileError`, unless the frames are trusted, when it only warns.
  void refuse(const std::string& text);

  // Throws `Cancelled`, on this rank only, if the caller asks to stop. Call it only inside `run_local`.
  void poll() const;

  // Runs work that involves no other rank. Then, if any rank was asked to stop, all throw `Cancelled` with the greatest
  // of their codes. A rank that stopped alone would leave the others waiting in their next sum.
  void run_local(const std::function<void()>& work) const;

  // Gives all ranks the elements that any has filled in. Each must be all zero bytes on the other ranks.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  void share(std::vector<T>& elements) const {
    share_bytes(std::as_writable_bytes(std::span(elements)));
  }
  void share_bytes(std::span<std::byte> bytes) const;

  // Replaces the messages from `first` on by those of all ranks.
  void share_messages(std::size_t first);
};

// A hash that is the same on every machine: the finaliser of SplitMix64.
constexpr std::uint64_t mixed(std::uint64_t seed, std::uint64_t number) {
  std::uint64_t z = seed + (number + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace adjoin::fit::detail
