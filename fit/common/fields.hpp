// Splits a line of a table as people type it, or as a spreadsheet saves it.
#pragma once

#include <adjoin/io/lines.hpp>

namespace adjoin::fit::detail {

// The fields between any of the separators, without the white space and the double quotes around them. A # begins a
// comment if it starts the line or has a space beside it, which a spreadsheet's #DIV/0! has not. Empty fields are kept,
// unless a space is among the separators.
std::vector<std::string> split_fields(const io::detail::Lines& lines, std::string_view line,
                                      std::string_view separators);

}  // namespace adjoin::fit::detail
