// Finds the Views that outlive a program, and where it has left them.
#include <adjoin/ad/launch/constant_warnings.hpp>
#include <adjoin/ad/program/moved_views.hpp>
#include <adjoin/backends/machine/call_stack.hpp>

namespace adjoin::detail {

MovedViews::MovedViews() {
  // Of several objects with the same memory, the latest is the one that the call names.
  for (const ForeignArray& view : lately_borrowed()) {
    if (view.object != nullptr) given_[view.data] = view;
  }
}

void MovedViews::add(const ForeignArray& view) {
  if (!lasting_.contains(view.object))
    lasting_[view.object] = {view, view.memory_of(view.object), view.copy(view.object)};
}

void MovedViews::begin(std::span<const std::byte> program, const AddressSet& inputs, const void* frame) {
  frame_ = frame;
  for_each_address(program, [&](const std::byte* address) { captured_.push_back(address); });
  // These are only read and never copied, in case something else has taken the place of one that was used long ago.
  for (const auto& [data, view] : given_) {
    const bool names_input = inputs.overlaps({static_cast<std::byte*>(const_cast<void*>(data)), 1});
    if (names_input && std::ranges::count(captured_, view.object) > 0 && view.memory_of(view.object).data() == data)
      lasting_.try_emplace(view.object, Lasting{view, view.memory_of(view.object), nullptr});
  }
}

void MovedViews::borrowed(const ForeignArray& view) {
  const auto given = given_.find(view.data);
  const bool was_given = given != given_.end() && given->second.object == view.object;
  if (is_on_stack(view.object) ? view.object > frame_ : was_given || std::ranges::count(captured_, view.object) > 0)
    add(view);
}

std::optional<std::pair<Bytes, Bytes>> MovedViews::before_and_now(Bytes initial) const {
  const auto given = given_.find(initial.data());
  const auto lasting = given != given_.end() ? lasting_.find(given->second.object) : lasting_.end();
  if (lasting == lasting_.end()) return std::nullopt;
  const Bytes now = lasting->second.view.memory_of(lasting->first);
  return now.data() == initial.data() ? std::nullopt : std::optional(std::pair{initial, now});
}

void MovedViews::restore_contents(Queue& queue) const {
  Copier copier;
  std::vector<std::pair<Bytes, native::Handle>> contents;
  for (const auto& [object, lasting] : lasting_) {
    const Bytes now = lasting.view.memory_of(object);
    if (lasting.reference && now.data() != lasting.initial.data() && now.size() == lasting.initial.size() &&
        now.size() > 0)
      contents.emplace_back(now, copier.copy_of(queue, lasting.initial));
  }
  for (const auto& [now, saved] : contents) copy(queue, now, bytes_in(saved, now.size()));
}

}  // namespace adjoin::detail
