// A parser by precedence climbing, which builds the graph as it reads.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/formulas/parser.hpp>
#include <algorithm>
#include <charconv>
#include <optional>

namespace adjoin::molecular::detail {
namespace {

using Arguments = std::span<const Expr>;

constexpr std::string_view white_space = " \t\n\v\f\r";
constexpr std::string_view ends_of_names = " \t\n\v\f\r+-*/^(),;=";

const Symbols::ByName<Symbols::Function>& built_in_functions() {
  const auto unary = [](Op op) { return Symbols::Function{1, [op](Arguments x) { return apply(op, x[0]); }}; };
  static const Symbols::ByName<Symbols::Function> functions{
      {"sqrt", unary(Op::sqrt)},
      {"exp", unary(Op::exp)},
      {"log", unary(Op::log)},
      {"sin", unary(Op::sin)},
      {"cos", unary(Op::cos)},
      {"asin", unary(Op::asin)},
      {"acos", unary(Op::acos)},
      {"sinh", unary(Op::sinh)},
      {"cosh", unary(Op::cosh)},
      {"tanh", unary(Op::tanh)},
      {"erf", unary(Op::erf)},
      {"erfc", unary(Op::erfc)},
      {"floor", unary(Op::floor)},
      {"sec", {1, [](Arguments x) { return 1 / apply(Op::cos, x[0]); }}},
      {"csc", {1, [](Arguments x) { return 1 / apply(Op::sin, x[0]); }}},
      {"tan", {1, [](Arguments x) { return apply(Op::sin, x[0]) / apply(Op::cos, x[0]); }}},
      {"cot", {1, [](Arguments x) { return apply(Op::cos, x[0]) / apply(Op::sin, x[0]); }}},
      {"atan", {1, [](Arguments x) { return apply(Op::atan2, x[0], x[0].graph->constant(1)); }}},
      {"atan2", {2, [](Arguments x) { return apply(Op::atan2, x[0], x[1]); }}},
      {"ceil", {1, [](Arguments x) { return -apply(Op::floor, -x[0]); }}},
      {"step", {1, [](Arguments x) { return at_least(x[0], 0); }}},
      {"delta", {1, [](Arguments x) { return select(x[0], x[0].graph->constant(0), x[0].graph->constant(1)); }}},
      {"abs", {1, [](Arguments x) { return select(at_least(x[0], 0), x[0], -x[0]); }}},
      {"square", {1, [](Arguments x) { return power(x[0], 2); }}},
      {"cube", {1, [](Arguments x) { return power(x[0], 3); }}},
      {"recip", {1, [](Arguments x) { return 1 / x[0]; }}},
      {"min", {2, [](Arguments x) { return minimum(x[0], x[1]); }}},
      {"max", {2, [](Arguments x) { return maximum(x[0], x[1]); }}},
      {"select", {3, [](Arguments x) { return select(x[0], x[1], x[2]); }}}};
  return functions;
}

// A piece of the text for a message: short, and on one line.
std::string quoted(std::string_view text) {
  constexpr std::size_t max_length = 40;
  std::string result = "\"";
  for (const char c : text.substr(0, max_length)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < 0x20 || byte >= 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result + (text.size() > max_length ? "...\"" : "\"");
}

class Parser {
 public:
  Parser(Graph& graph, std::string_view text, const Symbols& symbols)
      : graph_(&graph), symbols_(&symbols), text_(text), max_nodes_(graph.size() + max_expression_operations) {}

  Expr parse() {
    if (text_.size() > max_expression_bytes)
      fail(max_expression_bytes, fmt::format("it is longer than the limit of {} bytes", max_expression_bytes));
    end_ = text_.size();
    while (end_ > 0 && text_.rfind(';', end_ - 1) != std::string_view::npos) {
      const std::size_t semicolon = text_.rfind(';', end_ - 1);
      at_ = semicolon + 1;
      if (peek()) read_definition();
      end_ = semicolon;
    }
    at_ = 0;
    const Value result = read_whole();
    if (result.misused.empty()) return result.number;
    const bool is_point = result.point != nullptr || symbols_->points.contains(result.misused);
    fail(result.misused.data() - text_.data(),
         fmt::format("{} {}", quoted(result.misused),
                     is_point ? "is a point, where a number is needed" : why_unknown(result.misused)));
  }

 private:
  // An unknown name is an error only if the result depends on it, since OpenMM's own files have idle definitions that
  // use one. So a value carries along the first name in it that is no number.
  struct Value {
    Expr number;
    std::string_view misused{};
    const Point* point = nullptr;  // If it is just the name of a point, which a parameter may have too.
  };

  [[noreturn]] void fail(std::size_t at, std::string_view cause) const {
    const std::string_view before = text_.substr(0, at);
    const auto is_first_byte = [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) != 0x80; };
    const std::size_t position = 1 + std::ranges::count_if(before, is_first_byte);
    throw ExpressionError(fmt::format("at position {} of the expression {}: {}", position, quoted(text_), cause),
                          std::string(text_), position);
  }

  [[nodiscard]] std::string why_unknown(std::string_view name) const {
    if (definitions_.contains(name)) return "is defined before its use, and a definition must come after every use";
    constexpr std::size_t max_listed = 24;
    std::string known;
    for (const auto& variable : symbols_->variables) known += (known.empty() ? "" : ", ") + quoted(variable.first);
    const bool lists = !known.empty() && symbols_->variables.size() <= max_listed;
    return "is an unknown name" + (lists ? "; the variables are " + known : "");
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) {
    if (!peek()) fail(at_, fmt::format("{} is missing", wanted));
    fail(at_, fmt::format("{} is needed before {}", wanted, quoted(text_.substr(at_, end_ - at_))));
  }

  // The next character that is not white space, within the present formula.
  std::optional<char> peek() {
    at_ = std::min(text_.find_first_not_of(white_space, at_), end_);
    return at_ < end_ ? std::optional(text_[at_]) : std::nullopt;
  }

  bool take(char wanted) {
    const bool found = peek() == wanted;
    if (found) ++at_;
    return found;
  }

  std::string_view read_name() {
    peek();
    const std::string_view name = text_.substr(at_, std::min(text_.find_first_of(ends_of_names, at_), end_) - at_);
    at_ += name.size();
    return name;
  }

  void read_definition() {
    const std::string_view name = read_name();
    if (name.empty()) fail_expecting("the name of a sub-expression");
    if (!take('=')) fail_expecting("\"=\"");
    definitions_.insert_or_assign(name, read_whole());
  }

  Value read_whole() {
    const Value value = read_formula(0, 0);
    if (peek() == ')') fail(at_, "\")\" closes nothing");
    if (peek()) fail_expecting("an operator");
    return value;
  }

  // Reads an operand, and the operators after it that bind at least as tightly as `precedence`. From the loosest, they
  // are + and -; * and /; a leading minus; and ^, which alone groups from the right.
  Value read_formula(int precedence, int depth) {
    if (depth > max_expression_nesting)
      fail(at_, fmt::format("it nests deeper than the limit of {}", max_expression_nesting));
    Value left = read_operand(depth);
    while (const auto sign = peek()) {
      if (graph_->size() > max_nodes_) break;
      const int own = sign == '+' || sign == '-' ? 0 : (sign == '*' || sign == '/' ? 1 : (sign == '^' ? 3 : -1));
      if (own < precedence) break;
      ++at_;
      const Value right = read_formula(sign == '^' ? own : own + 1, depth + 1);
      left = {combined(*sign, left.number, right.number), left.misused.empty() ? right.misused : left.misused};
    }
    if (graph_->size() > max_nodes_)
      fail(at_, fmt::format("it grows beyond the limit of {} operations", max_expression_operations));
    return left;
  }

  static Expr combined(char sign, Expr a, Expr b) {
    switch (sign) {
      case '+':
        return a + b;
      case '-':
        return a - b;
      case '*':
        return a * b;
      case '/':
        return a / b;
      default:
        return power(a, b);
    }
  }

  Value read_operand(int depth) {
    if (take('-')) {
      const Value negated = read_formula(2, depth + 1);
      return {-negated.number, negated.misused};
    }
    if (take('(')) {
      const Value inside = read_formula(0, depth + 1);
      if (!take(')')) fail_expecting("\")\"");
      return inside;
    }
    if (const char first = peek().value_or(' '); first == '.' || (first >= '0' && first <= '9')) return read_number();
    const std::string_view name = read_name();
    if (name.empty()) fail_expecting("a number, a name or \"(\"");
    return take('(') ? read_call(name, depth) : value_of(name);
  }

  Value read_number() {
    double number = 0;
    const auto [after, error] = std::from_chars(text_.data() + at_, text_.data() + end_, number);
    if (error != std::errc())
      fail(at_, error == std::errc::invalid_argument ? "\".\" is not a number" : "the number is out of range");
    at_ = after - text_.data();
    return {graph_->constant(number)};
  }

  Value value_of(std::string_view name) {
    if (const auto found = definitions_.find(name); found != definitions_.end()) return found->second;
    const auto named = symbols_->points.find(name);
    const Point* const point = named == symbols_->points.end() ? nullptr : &named->second;
    if (const auto found = symbols_->variables.find(name); found != symbols_->variables.end())
      return {found->second, {}, point};
    return {graph_->constant(1), name, point};
  }

  Value read_call(std::string_view name, int depth) {
    const std::size_t start = name.data() - text_.data();
    const auto& functions = symbols_->functions.contains(name) ? symbols_->functions : built_in_functions();
    const auto found = functions.find(name);
    if (found == functions.end()) fail(start, quoted(name) + " is an unknown function");
    const Symbols::Function& function = found->second;
    std::vector<Expr> numbers;
    std::string_view misused;
    std::size_t count = 0;
    do {
      peek();
      const std::size_t argument_start = at_;
      const Value argument = read_formula(0, depth + 1);
      ++count;
      if (function.takes_points) {
        if (argument.point == nullptr) fail(argument_start, quoted(name) + " takes the names of the term's points");
        numbers.insert(numbers.end(), argument.point->begin(), argument.point->end());
      } else {
        numbers.push_back(argument.number);
        if (misused.empty()) misused = argument.misused;
      }
    } while (take(','));
    if (!take(')')) fail_expecting("\")\"");
    if (count != function.arity) {
      fail(start, fmt::format("{} takes {} argument{}, not {}", quoted(name), function.arity,
                              function.arity == 1 ? "" : "s", count));
    }
    return {function.call(numbers), misused};
  }

  Graph* graph_;
  const Symbols* symbols_;
  std::string_view text_;
  int max_nodes_;
  std::size_t at_ = 0;
  std::size_t end_ = 0;  // Of the formula that is being read.
  std::map<std::string_view, Value> definitions_;
};

}  // namespace

Expr parse(Graph& graph, std::string_view text, const Symbols& symbols) { return Parser(graph, text, symbols).parse(); }

}  // namespace adjoin::molecular::detail
