// Collects and prints lines of C++.
#include "listing.hpp"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Path.h>

namespace adjoin::derive {

void Listing::jump(const std::string& label, const std::string& condition) {
  lines_.push_back(
      {depth_, text(condition.empty() ? "" : text("if (", condition, ") "), "goto ", label, ";"), {}, label});
}

void Listing::cite(const llvm::Instruction& instruction) {
  const std::string place = place_of(instruction);
  if (place.empty() || place == place_) return;
  place_ = place;
  line("// ", llvm::sys::path::filename(place));
}

std::string Listing::str() const {
  std::vector<bool> is_kept(lines_.size(), true);
  llvm::StringSet<> targets;
  llvm::StringSet<> labels_ahead;  // Those with no statement between them and the current line.
  for (std::size_t k = lines_.size(); k-- > 0;) {
    const Line& line = lines_[k];
    if (!line.label.empty()) {
      labels_ahead.insert(line.label);
    } else if (labels_ahead.contains(line.target)) {
      is_kept[k] = false;
    } else {
      labels_ahead.clear();
      targets.insert(line.target);
    }
  }
  std::string result;
  for (std::size_t k = 0; k < lines_.size(); ++k) {
    const Line& line = lines_[k];
    if (!is_kept[k] || (!line.label.empty() && !targets.contains(line.label))) continue;
    result += text(std::string(line.text.empty() ? 0 : 2 * line.depth, ' '), line.text, "\n");
  }
  return result;
}

}  // namespace adjoin::derive
