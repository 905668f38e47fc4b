// Observes one evaluation of a solve's function.
#include <fmt/format.h>

#include <adjoin/ad/program/ranges.hpp>
#include <adjoin/ad/solvers/captures.hpp>

namespace adjoin::detail {
namespace {

class CaptureFinder final : public Observer {
 public:
  CaptureFinder(const ProgramRun& run, std::string_view label, std::span<const Bytes> given)
      : run_(run), label_(label), given_(given) {}

  void allocated(const native::Handle& /*memory*/, Index /*bytes*/) override {}
  void before_moving(Holder& /*holder*/, bool /*is_source*/) override {}
  void before_destroying(Holder& /*holder*/) override {}
  void borrowed(const ForeignArray& /*array*/) override {}
  void before_replacing(const Queue& /*queue*/, Bytes /*memory*/, std::span<const std::byte> /*upload*/) override {}

  void before_copying(const Queue& /*queue*/, Bytes source, bool /*to_host*/) override { check(source, "a copy"); }
  void before_launching(const Queue& /*queue*/, const std::string& kernel, Bytes argument,
                        bool /*may_write*/) override {
    check(argument, kernel);
  }

 private:
  void check(Bytes memory, std::string_view user) const {
    if (!run_.has_derivatives(memory) ||
        std::ranges::any_of(given_, [&](Bytes array) { return contains(array, memory); }))
      return;
    throw DerivativeError(
        fmt::format("{}: its function gives {} an array that has derivatives, and that it has captured; pass the array "
                    "as a parameter",
                    label_, user));
  }

  const ProgramRun& run_;
  std::string_view label_;
  std::span<const Bytes> given_;
};

}  // namespace

void require_no_captures(const ProgramRun& run, std::string_view label, std::initializer_list<Bytes> given,
                         const std::function<void()>& evaluate) {
  CaptureFinder finder(run, label, {given.begin(), given.size()});
  const Observing observed(&finder);
  evaluate();
}

}  // namespace adjoin::detail
