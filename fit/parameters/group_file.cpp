// Reads a file of groups. A line is "[name:] [System] parameter terms", and lines with the same name form one group.
#include <fmt/format.h>

#include <adjoin/fit/common/fields.hpp>
#include <adjoin/fit/parameters/groups.hpp>
#include <algorithm>
#include <map>

namespace adjoin::fit::detail {
namespace {

using io::detail::lower_case;
using io::detail::printable;

class GroupReader {
 public:
  GroupReader(const Context& context, std::span<const Parameters> parameters)
      : context_(&context), parameters_(parameters), input_(context.options.groups_path), lines_(input_) {
    for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
      const std::filesystem::path path = lower_case(context.molecules[molecule].name);
      const std::string file = path.filename();
      // A System may be named by any ending of its path, with or without its extensions.
      for (std::string name = path; !name.empty(); name.erase(0, std::min(name.find('/'), name.size()) + 1)) {
        for (std::size_t end = name.size(); end != std::string::npos && end + file.size() > name.size();
             end = name.rfind('.', end - 1))
          molecules_by_name_[name.substr(0, end)].push_back(molecule);
      }
    }
  }

  std::vector<Group> read() {
    while (const auto line = lines_.next()) {
      const std::string_view text = line->substr(0, line->find('#'));
      const std::size_t colon = text.find(':');
      const bool is_named = colon != std::string_view::npos;
      const std::vector<std::string> name = split_fields(lines_, text.substr(0, is_named ? colon : 0), "");
      const std::vector<std::string> words = split_fields(lines_, text.substr(is_named ? colon + 1 : 0), " \t,;");
      if (is_named || !words.empty()) read_line(name.empty() ? "" : name[0], words);
    }
    if (groups_.empty()) io::detail::fail_in(input_.path(), "the file has no groups");
    return std::move(groups_);
  }

 private:
  void read_line(const std::string& name, std::span<const std::string> words) {
    if (words.empty()) lines_.fail("the group has a name and nothing more");
    const bool names_system =
        words.size() > 1 && words[1].find_first_not_of("0123456789-+") != std::string::npos && !column_named(words[0]);
    const std::vector<Index> molecules = molecules_named(names_system ? words[0] : "");
    words = words.subspan(names_system ? 1 : 0);

    const Parameters& own = parameters_[molecules[0]];
    const std::optional<std::string> column = column_named(words[0]);
    if (!column || own.find(*column) == nullptr)
      lines_.fail(fmt::format("there is no parameter \"{}\"; {}", printable(words[0]), parameter_choices({&own, 1})));
    if (words.size() == 1) lines_.fail("the group has no terms; list their numbers after the name");
    std::vector<Index> terms;
    for (const std::string& word : words.subspan(1)) read_terms(molecules[0], *own.find(*column), word, terms);

    const std::size_t number =
        name.empty() ? groups_.size() : numbers_.try_emplace(lower_case(name), groups_.size()).first->second;
    if (number == groups_.size())
      groups_.push_back({.name = name.empty() ? fmt::format("line {}", lines_.number()) : name});
    for (const Index molecule : molecules) groups_[number].members.push_back({molecule, *column, terms});
  }

  // Its true spelling. Letter case counts only where it tells two parameters apart.
  [[nodiscard]] std::optional<std::string> column_named(const std::string& word) const {
    for (const Parameters& own : parameters_) {
      if (own.find(word) != nullptr) return word;
    }
    for (const Parameters& own : parameters_) {
      for (const molecular::Column& column : own.columns) {
        if (column.name.size() == word.size() && lower_case(column.name) == lower_case(word)) return column.name;
      }
    }
    return std::nullopt;
  }

  // They all have the same System.
  [[nodiscard]] std::vector<Index> molecules_named(const std::string& word) const {
    const auto found = molecules_by_name_.find(lower_case(word.empty() ? context_->molecules[0].name : word));
    if (word.empty() && std::ranges::max(context_->first_with_name) > 0)
      lines_.fail("the fit has several Systems; name one before the parameter");
    if (found == molecules_by_name_.end()) {
      if (word.empty()) return {0};
      lines_.fail(fmt::format("\"{}\" is neither a parameter nor a System of this fit", printable(word)));
    }
    for (const Index molecule : found->second) {
      if (context_->first_with_name[molecule] != found->second[0])
        lines_.fail(fmt::format("\"{}\" may mean {} or {}; give more of its path", printable(word),
                                context_->molecules[found->second[0]].name, context_->molecules[molecule].name));
    }
    return found->second;
  }

  void read_terms(Index molecule, const molecular::Column& column, std::string_view word, std::vector<Index>& terms) {
    const std::size_t dash = word.find('-');
    const auto first = io::detail::parse_integer(word.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : io::detail::parse_integer(word.substr(dash + 1));
    if (!first || !last || *last < *first)
      lines_.fail(fmt::format("\"{}\" is not a term's number, nor a range such as 3-7", printable(word)));
    if (*last >= column.count)
      lines_.fail(fmt::format("{} has terms 0 to {}, and no term {}", column.name, column.count - 1, *last));
    for (Index term = *first; term <= *last; ++term) {
      if (const auto why = parameters_[molecule].why_not_adjustable(column.name, term))
        lines_.fail(fmt::format("{} of term {} cannot be fitted: it {}", column.name, term, *why));
      if (const auto [earlier, is_new] = line_of_.try_emplace({molecule, column.first + term}, lines_.number());
          !is_new)
        lines_.fail(
            fmt::format("term {} of {} is in the group of line {} already", term, column.name, earlier->second));
      terms.push_back(term);
    }
  }

  const Context* context_;
  std::span<const Parameters> parameters_;
  io::detail::Input input_;
  io::detail::Lines lines_;
  std::map<std::string, std::vector<Index>> molecules_by_name_;
  std::vector<Group> groups_;
  std::map<std::string, std::size_t> numbers_;              // Of the named groups.
  std::map<std::pair<Index, Index>, std::size_t> line_of_;  // By molecule and flat parameter.
};

}  // namespace

std::vector<Group> read_groups(const Context& context, std::span<const Parameters> parameters) {
  return GroupReader(context, parameters).read();
}

}  // namespace adjoin::fit::detail
