// Lines of C++ as they are collected, with their indentation, their labels and the source lines that they come from.
#pragma once

#include <string>
#include <vector>

#include "probe.hpp"

namespace adjoin::derive {

class Listing {
 public:
  template <class... Parts>
  void line(const Parts&... parts) {
    lines_.push_back({depth_, text(parts...), {}, {}});
  }

  // A line that ends with an opening brace, and the line with its closing one.
  template <class... Parts>
  void open(const Parts&... parts) {
    line(parts..., sizeof...(parts) > 0 ? " {" : "{");
    ++depth_;
  }
  void close(const char* ending = "") {
    --depth_;
    line("}", ending);
  }

  // Labels that nothing jumps to, and jumps to the next line, are left out in the end.
  void label(const std::string& name) { lines_.push_back({depth_ - 1, name + ":;", name, {}}); }
  void jump(const std::string& label, const std::string& condition = {});

  // Names the instruction's line in the user's source, if that is another than the last one named.
  void cite(const llvm::Instruction& instruction);

  std::string str() const;

 private:
  struct Line {
    int depth;
    std::string text;
    std::string label;
    std::string target;
  };

  std::vector<Line> lines_;
  int depth_ = 0;
  std::string place_;
};

}  // namespace adjoin::derive
