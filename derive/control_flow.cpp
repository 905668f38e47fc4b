// The function, and one iteration of each loop, is a *region*: a graph without cycles whose nodes are blocks and whole
// inner loops. A region is written as its nodes in order, joined by `goto`, each join noting which way it was reached.
// Where the forward code leaves the region, it jumps into the same graph written backwards.
//
// In the generated code, vN is a value and dN the adjoint of token N. The other names end in the number of a loop's
// first block, or in that of the region.
#include "control_flow.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/StringExtras.h>

#include "functions.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// An inner loop with at most this many words of records is given them all, so that the first run need not count them.
constexpr std::uint64_t most_words_granted = 512;

class Region {
 public:
  Region(const Plan& plan, Listing& out, const Loop* loop, const Region* outer)
      : plan_(plan),
        out_(out),
        transposer_(plan.probe, plan.spelling, plan.memory, plan.accumulation, out),
        loop_(loop),
        outer_(outer),
        replay_(plan.replays.of(loop)),
        id_(loop != nullptr ? number(loop->getHeader()) : 0) {}

  void write() {
    declare(loop_);
    declare_adjoints();
    out_.line("Index ", top(), " = ", outer_ != nullptr ? outer_->top() : "0", ", ", log_position(), " = 0;");
    if (loop_ != nullptr) restore_iteration();
    run_nodes(loop_);
    if (loop_ == nullptr) out_.line("// The way back.");
    const std::vector<const BasicBlock*> nodes = nodes_of(loop_);
    for (const BasicBlock* const node : reverse(nodes)) {
      if (const Loop* const inner = loop_at(node); inner != loop_)
        reverse_loop(*inner);
      else
        reverse_block(*node);
    }
  }

 private:
  // Names.

  int number(const Value* value) const { return plan_.spelling.number(value); }
  std::string name(const Value* value) const { return plan_.spelling.name(value); }
  std::string about(const char* word, const Loop& loop) const { return text(word, number(loop.getHeader())); }
  std::string top() const { return text("top", id_); }
  std::string log_position() const { return text("log", id_); }
  std::string label(const char* word, const BasicBlock* block) const { return text(word, id_, "_", number(block)); }
  std::string way_back(const BasicBlock* from, const BasicBlock* to) const {
    return loop_at(from) != loop_ ? label("back", node_of(from)) : text(label("back", from), "_", number(to));
  }

  // The graph.

  const Loop* loop_at(const BasicBlock* block) const { return plan_.analyses.loops.getLoopFor(block); }
  const Replay& replay_of(const Loop& loop) const { return plan_.replays.of(&loop); }
  bool is_first_run() const { return loop_ == nullptr; }
  bool is_computed(const Value* value) const { return replay_.computed.contains(value) && !isa<AllocaInst>(value); }

  // An inner loop is known by its first block.
  std::vector<const BasicBlock*> nodes_of(const Loop* level) const {
    std::vector<const BasicBlock*> nodes;
    for (const BasicBlock* const block : ReversePostOrderTraversal<const Function*>(plan_.probe.function)) {
      const Loop* const loop = loop_at(block);
      if (loop == level || (loop != nullptr && loop->getHeader() == block && loop->getParentLoop() == level))
        nodes.push_back(block);
    }
    return nodes;
  }

  const BasicBlock* node_of(const BasicBlock* block) const {
    const Loop* loop = loop_at(block);
    if (loop == loop_) return block;
    while (loop->getParentLoop() != loop_) loop = loop->getParentLoop();
    return loop->getHeader();
  }

  // One block for each node from which a block of this region is reached.
  std::vector<const BasicBlock*> ways_into(const BasicBlock* block) const {
    std::vector<const BasicBlock*> ways;
    if (loop_at(block) != loop_ || (loop_ != nullptr && block == loop_->getHeader())) return ways;
    for (const BasicBlock* const from : predecessors(block)) {
      if (none_of(ways, [&](const BasicBlock* other) { return node_of(other) == node_of(from); })) ways.push_back(from);
    }
    return ways;
  }

  // Only the loops directly in the region keep records. The first run also measures the deeper ones, since it must know
  // that the stack is large enough before anything is delivered.
  bool records(const Loop& loop) const { return replay_of(loop).has_adjoint && loop.getParentLoop() == loop_; }
  bool measures(const Loop& loop) const {
    return is_first_run() && !loop.isOutermost() && replay_of(loop).uses_arena() && words_granted(loop) == 0;
  }
  std::uint64_t words_granted(const Loop& loop) const {
    const std::uint64_t words = replay_of(loop).most_iterations * replay_of(loop).record_words;
    return words <= most_words_granted ? words : 0;
  }
  std::string count_type(const Loop& loop) const { return replay_of(loop).most_iterations != 0 ? "u32" : "Index"; }

  // The names and types of what a record holds.
  std::vector<std::pair<std::string, std::string>> fields_of(const Loop& loop) const {
    std::vector<std::pair<std::string, std::string>> fields;
    for (const PHINode* const phi : replay_of(loop).stacked)
      fields.emplace_back(name(phi), Spelling::type_of(phi->getType()));
    if (replay_of(loop).stacks_log_position()) fields.emplace_back(log_position(), "u32");
    return fields;
  }

  // Calls `visit(variable, type, place)` for each field, where the place is a word of the record or a local array.
  template <class Visit>
  void for_each_field(const Loop& loop, const Visit& visit) const {
    const Replay& replay = replay_of(loop);
    int word = 0;
    for (const auto& [k, field] : enumerate(fields_of(loop))) {
      visit(field.first, field.second, replay.has_local_stack ? text(about("kept", loop), "_", k) : text(word));
      word += k < replay.stacked.size() ? words_of(replay.stacked[k]) : 1;
    }
  }

  // Declarations. They all stand at the top of their scope, since a `goto` may not pass one.

  void declare_all(const std::string& type, const std::vector<std::string>& names) {
    constexpr std::size_t per_line = 8;
    for (ArrayRef<std::string> rest = names; !rest.empty(); rest = rest.drop_front(std::min(per_line, rest.size())))
      out_.line(type, " ", join(rest.take_front(per_line), ", "), ";");
  }

  void declare(const Loop* level) {
    std::map<std::string, std::vector<std::string>> by_type;
    for (const BasicBlock* const node : nodes_of(level)) {
      const Loop* const inner = loop_at(node) != level ? loop_at(node) : nullptr;
      for (const Instruction& value : *node) {
        if (!is_computed(&value) || value.getType()->isVoidTy() || (inner != nullptr && !isa<PHINode>(value))) continue;
        by_type[Spelling::type_of(value.getType())].push_back(
            text(inner != nullptr ? "next_" : "", name(&value), "{}"));
      }
      if (ways_into(node).size() > 1) by_type["int"].push_back(text("from", number(node), "{}"));
      if (inner == nullptr || !(records(*inner) || measures(*inner))) continue;
      by_type[count_type(*inner)].push_back(about("count", *inner) + "{}");
      if (!records(*inner)) continue;
      if (replay_of(*inner).uses_arena()) by_type["Index"].push_back(about("base", *inner) + "{}");
      if (replay_of(*inner).log_step != 0) by_type["Index"].push_back(about("log_base", *inner) + "{}");
      if (!replay_of(*inner).has_local_stack) continue;
      for_each_field(*inner, [&](const std::string& /*variable*/, const std::string& type, const std::string& array) {
        by_type[type].push_back(text(array, "[", replay_of(*inner).most_iterations, "]"));
      });
    }
    if (level == nullptr) {
      by_type["bool"].emplace_back("stored_twice{}");
      for (const Loop* const loop : plan_.analyses.loops.getLoopsInPreorder()) {
        if (measures(*loop)) by_type[count_type(*loop)].push_back(about("longest", *loop) + "{}");
      }
    }
    for (const auto& [type, names] : by_type) declare_all(type, names);
  }

  // An adjoint starts at -0, to which adding anything changes nothing, so the first addition costs nothing.
  void declare_adjoints() {
    std::vector<std::string> adjoints;
    for (const BasicBlock* const node : nodes_of(loop_)) {
      for (const Instruction& token : *node) {
        if (!transposer_.has_variable(&token)) continue;
        if (loop_at(node) == loop_) {
          adjoints.push_back(transposer_.adjoint(&token) + " = none");
        } else if (isa<PHINode>(token)) {
          adjoints.push_back(carried(token) + " = none");
        }
      }
    }
    declare_all("Real", adjoints);
  }

  // The adjoint of what the next iteration got.
  std::string carried(const Instruction& phi) const { return "next_" + transposer_.adjoint(&phi); }

  // Forward.

  void restore_iteration() {
    const std::string k = about("k", *loop_);
    for (const PHINode* const phi : replay_.counted) {
      out_.line(
          name(phi), " = ",
          plan_.spelling.advanced(phi->getIncomingValueForBlock(loop_->getLoopPreheader()), step_of(*phi, *loop_), k),
          ";");
    }
    if (replay_.log_step != 0)
      out_.line(log_position(), " = ", about("log_base", *loop_), " + Index(", k, ") * ", replay_.log_step, ";");
    const std::string record = text("sweep.record(", about("base", *loop_), " + Index(", k, ") * ",
                                    replay_.record_words, ", ", replay_.record_words, ")");
    for_each_field(*loop_, [&](const std::string& variable, const std::string& type, const std::string& place) {
      out_.line(variable, " = ",
                replay_.has_local_stack ? text(place, "[", k, "]") : text(record, ".get<", type, ">(", place, ")"),
                ";");
    });
  }

  void run_nodes(const Loop* level) {
    for (const BasicBlock* const node : nodes_of(level)) {
      if (loop_at(node) != level)
        run_loop(*loop_at(node));
      else
        run_block(*node);
    }
  }

  void run_loop(const Loop& loop) {
    const Replay& replay = replay_of(loop);
    const std::string count = about("count", loop);
    out_.label(label("enter", loop.getHeader()));
    if (replay_.skipped.contains(&loop)) {
      if (records(loop))
        out_.line(count, " = ", count_type(loop), "(", plan_.spelling.as_unsigned(plan_.analyses.repeats.lookup(&loop)),
                  ") + 1;");
      return take_edge(*loop.getLoopLatch(), *loop.getExitBlock());
    }
    if (records(loop) || measures(loop)) out_.line(count, " = 0;");
    if (records(loop) && replay.uses_arena()) out_.line(about("base", loop), " = ", top(), ";");
    if (records(loop) && replay.log_step != 0) out_.line(about("log_base", loop), " = ", log_position(), ";");
    out_.open("for (;;)");
    declare(&loop);
    for (const PHINode& phi : loop.getHeader()->phis()) {
      if (is_computed(&phi)) out_.line(name(&phi), " = next_", name(&phi), ";");
    }
    if (records(loop)) {
      for_each_field(loop, [&](const std::string& variable, const std::string& type, const std::string& place) {
        if (replay.has_local_stack)
          out_.line(place, "[", count, "] = ", variable, ";");
        else
          out_.line("sweep.record(", top(), ", ", replay.record_words, ").put<", type, ">(", place, ", ", variable,
                    ");");
      });
      if (replay.uses_arena()) out_.line(top(), " += ", replay.record_words, ";");
    }
    if (records(loop) || measures(loop)) out_.line("++", count, ";");
    run_nodes(&loop);
    out_.label(label("again", loop.getHeader()));
    out_.close();
  }

  void run_block(const BasicBlock& block) {
    out_.label(label("run", &block));
    for (const Instruction& instruction : block) {
      if (!isa<PHINode>(instruction)) run(instruction);
    }
    if (isa<UnreachableInst>(block.getTerminator())) {
      out_.line("return instructions::trap();");
    } else if (isa<ReturnInst>(block.getTerminator())) {
      admit();
      out_.jump(label("back", &block));
    } else {
      const auto& branch = cast<BranchInst>(*block.getTerminator());
      if (branch.isConditional()) {
        const bool ends_iteration = loop_ != nullptr && &block == loop_->getLoopLatch();
        const char* const relation =
            ends_iteration && loop_->contains(branch.getSuccessor(0)) ? " + 1 != " : " + 1 == ";
        out_.open(
            "if (",
            ends_iteration ? text(about("k", *loop_), relation, about("count", *loop_)) : name(branch.getCondition()),
            ")");
        take_edge(block, *branch.getSuccessor(0));
        out_.close();
      }
      take_edge(block, *branch.getSuccessor(branch.getNumSuccessors() - 1));
    }
  }

  // The sine and the cosine of one angle cost little more than one of them.
  static const CallInst* partner_of(const Instruction& call) {
    const auto is_call_of = [](const Value* value, StringRef function) {
      const auto* const other = dyn_cast<CallInst>(value);
      return other != nullptr && marker_of(other) == Marker::none &&
             plain_name(*other->getCalledFunction()) == function;
    };
    if (!is_call_of(&call, "sin") && !is_call_of(&call, "cos")) return nullptr;
    for (const Instruction& other : *call.getParent()) {
      if (is_call_of(&other, is_call_of(&call, "sin") ? "cos" : "sin") && other.getOperand(0) == call.getOperand(0))
        return cast<CallInst>(&other);
    }
    return nullptr;
  }

  void run(const Instruction& instruction) {
    const bool is_logged = plan_.replays.logged.contains(&instruction);
    const std::string entry = is_logged ? text("sweep.log(", log_position(), ", ", words_of(&instruction), ")") : "";
    if (is_first_run() && isa<StoreInst>(instruction) && is_token(instruction.getOperand(0))) {
      out_.line("detail::store<Real>(", name(instruction.getOperand(1)), ", 0);");
    } else if (is_computed(&instruction) && !replay_.deferred.contains(&instruction)) {
      out_.cite(instruction);
      if (is_logged && !is_first_run())
        out_.line(name(&instruction), " = ", entry, ".get<", Spelling::type_of(instruction.getType()), ">(0);");
      else
        compute(instruction);
    }
    if (is_logged && is_first_run()) out_.line(entry, ".put(0, ", name(&instruction), ");");
    if (is_logged) out_.line(log_position(), " += ", words_of(&instruction), ";");
  }

  void compute(const Instruction& instruction) {
    const bool is_pinned = plan_.replays.pinned.contains(&instruction);
    const CallInst* const partner = partner_of(instruction);
    if (partner == nullptr || !(is_computed(partner) || is_pinned)) {
      out_.line(instruction.getType()->isVoidTy() ? "" : name(&instruction) + " = ",
                plan_.spelling.expression(instruction, is_pinned), ";");
    } else if (!is_computed(partner) || instruction.comesBefore(partner)) {
      const auto assignment = [&](const Instruction& call) {
        return is_computed(&call)
                   ? text(name(&call), " = both.", plain_name(*cast<CallInst>(call).getCalledFunction()), "; ")
                   : "";
      };
      out_.line("{ const auto both = adjoin::sin_cos(", name(instruction.getOperand(0)), "); ", assignment(instruction),
                assignment(*partner), "}");
    }
  }

  void take_edge(const BasicBlock& from, const BasicBlock& to) {
    for (const Loop* left = loop_at(&from); left != nullptr && !left->contains(&to); left = left->getParentLoop()) {
      if (measures(*left))
        out_.line(about("longest", *left), " = adjoin::max(", about("longest", *left), ", ", about("count", *left),
                  ");");
    }
    if (loop_ != nullptr && (!loop_->contains(&to) || &to == loop_->getHeader()))
      return out_.jump(way_back(&from, &to));
    const bool is_header = plan_.analyses.loops.isLoopHeader(&to);
    for (const PHINode& phi : to.phis()) {
      if (is_computed(&phi))
        out_.line(is_header ? "next_" : "", name(&phi), " = ", name(phi.getIncomingValueForBlock(&from)), ";");
    }
    if (ways_into(&to).size() > 1) out_.line("from", number(&to), " = ", number(node_of(&from)), ";");
    out_.jump(label(!is_header ? "run" : (loop_at(&to)->contains(&from) ? "again" : "enter"), &to));
  }

  void admit() {
    std::string words = text(top(), " + ", log_position());
    for (const Loop* const loop : plan_.analyses.loops.getLoopsInPreorder()) {
      if (loop->isOutermost() || !replay_of(*loop).uses_arena()) continue;
      words += measures(*loop) ? text(" + Index(", about("longest", *loop), ") * ", replay_of(*loop).record_words)
                               : text(" + ", words_granted(*loop));
    }
    if (plan_.probe.has_threads()) words = text("record_words > 0 ? Lanes<Form>::greatest(", words, ") : 0");
    out_.line("if ((record_words > 0 || may_store_twice) && !sweep.admit(", words, ", stored_twice)) return;");
  }

  // Backward.

  void compute_deferred(const Instruction& user, ValueSet& done) {
    for (const Value* const operand : user.operand_values()) {
      if (!replay_.deferred.contains(operand) || !done.insert(operand).second) continue;
      compute_deferred(*cast<Instruction>(operand), done);
      compute(*cast<Instruction>(operand));
    }
  }

  void reverse_block(const BasicBlock& block) {
    for (const BasicBlock* const to : SetVector<const BasicBlock*>(succ_begin(&block), succ_end(&block))) {
      out_.label(way_back(&block, to));
      for (const PHINode& phi : to->phis()) {
        if (is_token(&phi))
          transposer_.give(phi.getIncomingValueForBlock(&block),
                           plan_.analyses.loops.isLoopHeader(to) ? carried(phi) : transposer_.adjoint(&phi));
      }
      out_.jump(label("back", &block));
    }
    out_.label(label("back", &block));
    ValueSet done;
    transposer_.transpose(block, [&](const Instruction& user) { compute_deferred(user, done); });
    const std::vector<const BasicBlock*> ways = ways_into(&block);
    for (const BasicBlock* const from : ways)
      out_.jump(way_back(from, &block),
                from == ways.back() ? "" : text("from", number(&block), " == ", number(node_of(from))));
    if (loop_ == nullptr || &block != loop_->getHeader()) return;
    for (const PHINode& phi : block.phis()) {
      if (is_token(&phi)) out_.line(carried(phi), " = ", transposer_.adjoint(&phi), ";");
    }
  }

  // Where items differ in length, the shorter ones wait, so that neighbours on a GPU are in the same iteration.
  void reverse_loop(const Loop& loop) {
    out_.label(label("back", loop.getHeader()));
    if (replay_of(loop).has_adjoint) {
      const std::string k = about("k", loop);
      const std::string count = about("count", loop);
      const bool is_together = plan_.analyses.has_barrier(loop);
      const bool waits = plan_.probe.on_gpu && replay_of(loop).length_differs && !is_together;
      out_.open("for (", count_type(loop), " ", k, " = ",
                waits ? text("detail::greatest_among_lanes(", count, ")") : count, "; ", k, "-- > 0;)");
      if (waits) out_.line("if (", k, " >= ", count, ") continue;");
      // The replay may read what other threads are still restoring.
      if (is_together && any_of(plan_.probe.arrays, [](const Array& array) { return array.is_restored; }))
        out_.line(Spelling::barrier, ";");
      Region(plan_, out_, &loop, this).write();
      out_.close();
    }
    out_.jump(way_back(loop.getLoopPreheader(), loop.getHeader()));
  }

  const Plan& plan_;
  Listing& out_;
  Transposer transposer_;
  const Loop* loop_;  // Null for the function.
  const Region* outer_;
  const Replay& replay_;
  int id_;
};

}  // namespace

void write_sweep(const Plan& plan, Listing& out) {
  out.line("constexpr Real none = -0.0F;");
  for (const std::string& table : plan.spelling.tables()) out.line(table);
  for (const std::string& array : plan.spelling.local_arrays()) out.line(array);
  // Other threads may not have finished with the last group's local memory.
  if (plan.probe.has_threads()) out.line(Spelling::barrier, ";");
  for (const auto& [k, array] : enumerate(plan.probe.arrays)) {
    if (!array.is_local() || array.real_bytes == 0 || (array.local == marker::board && array.fixed_bytes == 0))
      continue;
    out.line("detail::clear_local<Form, ", real_type(array.real_bytes), ">(", Spelling::local_memory(k), ", ",
             array.fixed_bytes > 0 ? text(array.fixed_bytes) : text("sweep.arrays[", k, "].local_bytes"), ");");
  }
  Region(plan, out, nullptr, nullptr).write();
}

}  // namespace adjoin::derive
