// Reads a frame of extended XYZ: the number of atoms, a line of keys and values, and a line for each atom.
#include <fmt/format.h>

#include <adjoin/io/formats.hpp>
#include <algorithm>
#include <array>
#include <cmath>

namespace adjoin::io::detail {
namespace {

// Removes a key or a value from the front of the text, and returns it without its quotes, brackets and escapes.
std::string take_token(std::string_view& text, std::string_view stops) {
  constexpr std::string_view openers = "\"'{[";
  constexpr std::string_view closers = "\"'}]";
  std::string token;
  std::string open;  // A stack of the closing characters still expected. Brackets nest, and quotes do not.
  for (; !text.empty() && (!open.empty() || stops.find(text[0]) == std::string_view::npos); text.remove_prefix(1)) {
    const std::size_t opener = openers.find(text[0]);
    if (text[0] == '\\' && text.size() > 1) {
      text.remove_prefix(1);
      token += text[0];
    } else if (open.ends_with(text[0])) {
      open.pop_back();
    } else if (opener != std::string_view::npos && (open.empty() ? token.empty() : open.back() == ']')) {
      open += closers[opener];
    } else {
      token += text[0];
    }
  }
  text = trimmed(text);
  return token;
}

struct Keys {
  std::optional<std::string> properties;
  std::optional<std::string> lattice;
  std::optional<std::string> energy;
  std::vector<std::pair<std::string, std::string>> all;
};

// Whether the text is one string in quotes, and nothing more.
bool is_quoted(std::string_view text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return false;
  std::size_t at = 1;
  while (at < text.size() && text[at] != text[0]) at += text[at] == '\\' ? 2 : 1;
  return at + 1 == text.size();
}

bool has_key(std::string_view text, std::string_view name) {
  for (std::size_t at = text.find(name, 1); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (trimmed(text.substr(at - 1, 1)).empty() && trimmed(text.substr(at + name.size())).starts_with('=')) return true;
  }
  return false;
}

// Finds the three keys in a frame's comment line. Any text is a valid comment, so nothing else is checked. An
// unclosed quote or bracket, or a stray backslash, makes one token swallow the keys after it. That is an error, since
// the frame would otherwise be read as if it lacked them.
Keys read_keys(const Lines& lines, std::string_view text, const std::string& energy_key) {
  Keys keys;
  const std::array slots{std::pair{"properties", &keys.properties}, std::pair{"lattice", &keys.lattice},
                         std::pair{energy_key.c_str(), &keys.energy}};
  std::array<std::string_view, 3> swallowed_by;
  const auto take = [&](std::string_view stops) {
    const std::string_view before = text;
    std::string token = take_token(text, stops);
    const std::string_view spelled = trimmed(before.substr(0, before.size() - text.size()));
    for (std::size_t k = 0; k < slots.size() && !is_quoted(spelled); ++k) {
      if (has_key(lower_case(spelled), slots.at(k).first)) swallowed_by.at(k) = spelled;
    }
    return token;
  };
  for (text = trimmed(text); !text.empty();) {
    const std::string key = take(" \t=");
    if (!text.starts_with('=')) continue;
    text = trimmed(text.substr(1));
    const std::string value = take(" \t");
    keys.all.emplace_back(key, value);
    for (const auto& [name, slot] : slots) {
      if (lower_case(key) != name) continue;
      if (*slot && **slot != value) lines.fail(fmt::format("{} is given twice", key));
      *slot = value;
    }
  }
  for (std::size_t k = 0; k < slots.size(); ++k) {
    const auto& [name, slot] = slots.at(k);
    if (*slot || swallowed_by.at(k).empty() || (slot == &keys.energy && !keys.properties)) continue;
    lines.fail(
        fmt::format("the key {} lies inside {}; a quote or bracket is not closed, or a backslash escapes its end", name,
                    printable(swallowed_by.at(k))));
  }
  return keys;
}

// How many words an atom's line has, and at which of them its parts start.
struct Layout {
  std::size_t words = 0;
  std::optional<std::size_t> position;
  std::optional<std::size_t> force;
  std::optional<std::size_t> species;
  std::vector<std::string> other_vectors;
};

Layout read_layout(const Lines& lines, std::string properties, const std::string& forces_key) {
  const auto refuse = [&, whole = printable(properties)](std::string_view cause) {
    lines.fail(fmt::format("Properties={} {}", whole, cause));
  };
  std::ranges::replace(properties, ':', ' ');
  std::vector<std::string_view> fields;
  split_words(properties, fields);
  Layout layout;
  for (std::size_t k = 0; k < fields.size(); k += 3) {
    const int count = k + 2 < fields.size() ? parse_integer(fields[k + 2]).value_or(0) : 0;
    if (count < 1) refuse("is not a list of name:type:count");
    const std::string name = lower_case(fields[k]);
    const bool is_force = forces_key.empty() ? name == "forces" || name == "force" : name == forces_key;
    if (name == "pos" || name == "positions" || is_force) {
      auto& column = is_force ? layout.force : layout.position;
      if (column) refuse(fmt::format("has {} twice", name));
      if (count != 3) refuse(fmt::format("gives {} {} columns, where 3 are needed", name, count));
      column = layout.words;
    } else if (count == 3) {
      layout.other_vectors.emplace_back(fields[k]);
    } else if (name == "species" || (!layout.species && (name == "z" || name == "element"))) {
      layout.species = layout.words;
    }
    layout.words += count;
  }
  if (!layout.position) refuse("has no positions, pos:R:3");
  return layout;
}

molecular::Boundary read_lattice(const Lines& lines, std::string text, double lengths_per_nm) {
  std::ranges::replace(text, ',', ' ');
  std::vector<std::string_view> words;
  split_words(text, words);
  if (words.size() != 9) lines.fail(fmt::format("Lattice has {} numbers, where 9 are needed", words.size()));
  std::array<Vec3<double>, 3> vectors{};
  for (int k = 0; k < 9; ++k) {
    const double value = lines.real(words[k]) / lengths_per_nm;
    // A cell that was made from lengths and angles has rounding errors where it should have zeros.
    vectors.at(k / 3)[k % 3] = std::abs(value) < 1e-12 ? 0 : value;
  }
  const molecular::Box box{vectors[0], vectors[1], vectors[2]};
  if (box == molecular::Box{}) return std::nullopt;
  return reduced(box);
}

std::size_t read_count(const Lines& lines, std::string_view line) {
  const std::string_view text = trimmed(line);
  if (text.find_first_not_of("0123456789") != std::string_view::npos) {
    lines.fail(fmt::format("a frame starts with its number of atoms, and this is \"{}\"{}", printable(text),
                           lines.number() > 2 ? "; the frame before it may have more atoms than it says" : ""));
  }
  const std::optional<int> count = parse_integer(text);
  if (!count || static_cast<std::size_t>(*count) > max_atoms) fail_for_atom_count(lines.path(), lines.number());
  return *count;
}

double converted(const Lines& lines, std::string_view word, double factor) {
  const double value = lines.real(word) * factor;
  if (!std::isfinite(value)) lines.fail(fmt::format("{} is too large", printable(word)));
  return value;
}

// Detects a file that was truncated inside its last number, which would otherwise still parse. Such a line has no
// ending, and its number has fewer decimals than those above it, which all have equally many.
class LastColumn {
 public:
  void check(const Lines& lines, std::string_view word) {
    const std::size_t decimals = word.size() - std::min(word.find('.'), word.size());
    if (!lines.has_ending() && rows_ > 1 && min_decimals_ == max_decimals_ && decimals < min_decimals_)
      lines.fail(fmt::format("the file ends inside the number {}; it is truncated", printable(word)));
    min_decimals_ = rows_++ == 0 ? decimals : std::min(min_decimals_, decimals);
    max_decimals_ = std::max(max_decimals_, decimals);
  }

 private:
  std::size_t rows_ = 0;
  std::size_t min_decimals_ = 0;
  std::size_t max_decimals_ = 0;
};

}  // namespace

std::optional<Frame> read_xyz_frame(Lines& lines, const FrameFormat& format) {
  std::optional<std::string_view> first = lines.next();
  while (first && trimmed(*first).empty()) first = lines.next();
  if (!first) return std::nullopt;
  Frame frame;
  frame.line = lines.number();
  const std::size_t count = read_count(lines, *first);
  const auto ends_early = [&](std::string_view what) {
    return fmt::format("{} after {} of the {} atoms of the frame at line {}; the frame is truncated", what,
                       frame.positions.size(), count, frame.line);
  };
  const auto next_line = [&] {
    if (const auto line = lines.next()) return *line;
    lines.fail(ends_early("the file ends"));
  };

  Keys keys = read_keys(lines, next_line(), format.energy_key.empty() ? "energy" : lower_case(format.energy_key));
  const Layout layout =
      read_layout(lines, keys.properties.value_or("species:S:1:pos:R:3"), lower_case(format.forces_key));
  if (keys.lattice) frame.box = read_lattice(lines, *keys.lattice, format.lengths_per_nm);
  // In a plain XYZ file the comment may mention an energy in any unit, so it is used only on request.
  if (keys.energy && (keys.properties || !format.energy_key.empty()))
    frame.energy = converted(lines, *keys.energy, format.energy_unit);
  frame.keys = std::move(keys.all);
  frame.vector_columns = layout.other_vectors;

  std::vector<std::string_view> words;
  const auto vector_at = [&](std::size_t column, double factor) {
    return Vec3<double>{converted(lines, words[column], factor), converted(lines, words[column + 1], factor),
                        converted(lines, words[column + 2], factor)};
  };
  LastColumn last_column;
  while (frame.positions.size() < count) {
    split_words(next_line(), words);
    if (words.size() < layout.words && !lines.has_ending()) lines.fail(ends_early("the file ends"));
    if (words.size() == 1 && parse_integer(words[0])) lines.fail(ends_early("another frame starts"));
    if (words.size() < layout.words || (words.size() > layout.words && keys.properties))
      lines.fail(fmt::format("the line has {} columns, and its frame has {}", words.size(), layout.words));
    last_column.check(lines, words.back());
    frame.positions.push_back(vector_at(layout.position.value_or(0), 1) / format.lengths_per_nm);
    if (layout.species) frame.species.emplace_back(words[*layout.species]);
    if (layout.force) frame.forces.push_back(vector_at(*layout.force, format.force_unit));
  }
  return frame;
}

}  // namespace adjoin::io::detail
