// Runs a program, and deals with what its code does apart from the recorder.
#include <fmt/format.h>

#include <adjoin/ad/launch/constant_warnings.hpp>
#include <adjoin/ad/program/journal.hpp>
#include <adjoin/ad/program/moved_arrays.hpp>
#include <adjoin/ad/program/moved_views.hpp>
#include <adjoin/ad/program/run.hpp>
#include <adjoin/ad/program/watch.hpp>
#include <adjoin/backends/machine/call_stack.hpp>

namespace adjoin::detail {
namespace {

// Gives a variable another value for as long as it lives.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value) : variable_(&variable), before_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { *variable_ = before_; }

 private:
  T* variable_;
  T before_;
};

const std::string& program_label() {
  static const std::string label = "a program";
  return label;
}

Watch::Depth depth_for(const Queue& queue, ProgramRun::Mode mode) {
  if (mode.checks) return Watch::Depth::everything;
  return queue.info().shares_host_memory ? Watch::Depth::samples : Watch::Depth::nothing;
}

}  // namespace

class ProgramRun::State final : public Observer {
 public:
  State(Queue& callers, Mode its_mode)
      : mode(its_mode),
        callers_queue(&callers),
        queue(callers),
        shadows(callers),
        shared{&queue, &shadows, mode.has_tangents ? &shadows.tangents : nullptr, {}},
        whole(shared, mode.has_adjoints, nullptr),
        watch(queue, depth_for(callers, mode)) {
    shadows.is_wanted = [this](Bytes memory) { return inputs_and_results.overlaps(memory); };
  }

  void allocated(const native::Handle& memory, Index bytes) override { journal->retain(memory, bytes); }

  void before_moving(Holder& holder, bool is_source) override {
    keep(holder.holding());
    moved.before_moving(holder, is_source);
  }

  void before_destroying(Holder& holder) override {
    keep(holder.holding());
    moved.before_destroying(holder);
  }

  void borrowed(const ForeignArray& array) override {
    journal->retain(array);
    if (!is_walking_back) views.borrowed(array);
  }

  // What is written is a constant. So this is a step whose adjoint zeroes the adjoints of the memory.
  void before_replacing(const Queue& on, Bytes memory, std::span<const std::byte> upload) override {
    if (journal->is_segment()) hash_into(journal->digest().contents, upload);
    if (!used.overlaps(memory)) return;
    const Observing unobserved(nullptr);
    save(on, memory, [memory, second_order = mode.has_tangents](Queue& plain, Shadows& all) {
      clear(plain, all.adjoints.cover(memory));
      if (second_order) clear(plain, all.adjoint_tangents.cover(memory));
    });
    if (mode.has_tangents) clear(queue, shadows.tangents.cover(memory));
    active.remove(memory);
  }

  void before_copying(const Queue& on, Bytes source, bool to_host) override {
    if (!is_active(source)) return;
    if (to_host) {
      warn(Warning::host_read, program_label(),
           "values that have derivatives are copied to the host, where they become constants");
    } else {
      check_queue(on, "adjoin::copy");
    }
  }

  void before_launching(const Queue& on, const std::string& label, Bytes argument, bool may_write) override {
    const Observing unobserved(nullptr);
    if (is_active(argument)) check_queue(on, label);
    if (is_active(argument) && &on == &queue && may_write) {
      warn(Warning::unrecorded_change, label,
           "it is not recorded, and may write to an array that has derivatives, which would not follow the change; "
           "launch it on the program's queue, or mark the array read_only");
    }
    if (may_write && used.overlaps(argument)) save(on, argument, [](Queue& /*plain*/, Shadows& /*all*/) {});
  }

  // The checks were made in the first run, and the sets of addresses have moved on since.
  [[nodiscard]] bool is_active(Bytes memory) const { return !is_walking_back && active.overlaps(memory); }

  [[nodiscard]] Watch::Report report_of_changes() {
    return [this](const std::byte* address, const Watch::LastUse& last) {
      const bool spoils_adjoint = (mode.has_adjoints || mode.checks) && !last.use.is_saved;
      if (!spoils_adjoint && !is_active({const_cast<std::byte*>(address), 1})) return;
      const std::string message = fmt::format(
          "element {} of {} was changed by something that the program did not record, such as a parallel_for, a "
          "deep_copy or the host, so the derivative may be wrong; use launch, copy or fill",
          (address - last.use.memory.data()) / last.use.element_bytes,
          last.position == 0 ? "an input" : fmt::format("argument {}, after this launch,", last.position));
      if (!mode.checks) {
        warn(Warning::unrecorded_change, *last.label, message);
      } else if (!is_intended(Warning::unrecorded_change)) {
        add_finding(fmt::format("{}: {}", *last.label, message));
      }
    };
  }

  void add_finding(const std::string& finding) {
    if (std::ranges::find(findings, finding) == findings.end()) findings.push_back(finding);
  }

  void close(Journal& segment) {
    segment.close([&](Bytes freed) {
      for (ShadowMemory* const memory :
           {&shadows.tangents, &shadows.adjoints, &shadows.adjoint_tangents, &shadows.zeros})
        memory->forget(freed);
      used.remove(freed);
      active.remove(freed);
      watch.forget(freed);
    });
  }

  // The adjoint of a segment runs it again with its steps, and walks those back.
  void replay(Journal& outer, const std::function<void()>& steps, const Digest& first) {
    Journal segment(shared, /*keeps_steps=*/true, &outer);
    {
      const Scoped inside(journal, &segment);
      const Observing observed(this);
      steps();
    }
    const Digest& second = segment.digest();
    if (second.actions == first.actions && second.places == first.places) {
      segment.walk_back();
      close(segment);
    }
    if (second.actions != first.actions || second.places != first.places || second.survivors != first.survivors) {
      throw DerivativeError(
          "adjoin::checkpointed: the steps used other arrays, values or random numbers when run again; capture what "
          "they change on the host, such as a time, a generator, or spans and Views that they swap, by value");
    }
    if (second.contents != first.contents) {
      warn(Warning::runs_differ, "adjoin::checkpointed",
           "the steps uploaded other values, or their kernels held other values, when run again, so the derivative "
           "may be wrong; capture what they change on the host by value");
    }
  }

  Mode mode;
  const Queue* callers_queue;
  Queue queue;
  Shadows shadows;
  Journal::Shared shared;
  Journal whole;
  Journal* journal = &whole;      // The innermost.
  AddressSet used;                // By a step, or as an input or output.
  AddressSet active;              // What may depend on the inputs.
  AddressSet inputs_and_results;  // Of the program, and of any step so far.
  MovedArrays moved;
  MovedViews views;
  std::vector<Bytes> last_results;  // Those with derivatives, of the last step that had any.
  Observer* outer_program = current_observer();
  Watch watch;
  bool is_walking_back = false;
  std::vector<std::string> findings;

 private:
  void check_queue(const Queue& on, std::string_view label) const {
    if (&on == &queue) return;
    warn(Warning::other_queue, label,
         "a program runs it on another queue than the one that it is given, so no derivative passes through it");
  }

  // An array from before the program, which steps point into, stays alive even if the program lets go of it.
  void keep(const Holding& holding) {
    const Bytes memory = bytes_in(holding.memory, holding.bytes);
    if (used.overlaps(memory) && !journal->retains(memory)) kept_.insert(holding.memory);
  }

  void save(const Queue& on, Bytes memory, Journal::Adjoint adjoint) {
    watch.compare(memory, report_of_changes());
    watch.forget(memory);
    journal->add_step(std::move(adjoint));
    journal->before_writing(memory);
    if (on.native_stream() != queue.native_stream()) runtime::fence(QueueAccess::stream(queue));
  }

  std::set<native::Handle> kept_;
};

ProgramRun::ProgramRun(Queue& queue, Mode mode) : state_(std::make_unique<State>(queue, mode)) {
  QueueAccess::require_not_lent(queue, "adjoin");
}

ProgramRun::~ProgramRun() = default;

Queue& ProgramRun::queue() const { return state_->queue; }
Shadows& ProgramRun::shadows() const { return state_->shadows; }
Observer* ProgramRun::observer() const { return state_.get(); }
bool ProgramRun::has_derivatives(Bytes memory) const { return state_->is_active(memory); }
bool ProgramRun::checks() const { return state_->mode.checks; }
const std::vector<std::string>& ProgramRun::findings() const { return state_->findings; }
void ProgramRun::add_finding(const std::string& finding) { state_->add_finding(finding); }
void ProgramRun::add_object(const ForeignArray& array) { state_->views.add(array); }
void ProgramRun::note_constant(Bytes memory) { state_->active.remove(memory); }
void ProgramRun::add_step(Adjoint adjoint) { state_->journal->add_step(std::move(adjoint)); }
void ProgramRun::digest_bytes(std::span<const std::byte> value) { hash_into(state_->journal->digest().actions, value); }
void ProgramRun::digest_memory(Bytes memory, bool is_written) { state_->journal->digest_memory(memory, is_written); }
std::uint64_t ProgramRun::digest() const { return state_->whole.digest().actions; }

void ProgramRun::digest_members(std::span<const std::byte> value, bool may_hold_pointers) {
  if (!state_->journal->is_segment()) return;
  // Temporaries lie elsewhere in each run.
  for (const std::size_t size = may_hold_pointers ? sizeof(void*) : value.size(); !value.empty();
       value = value.subspan(size)) {
    bool is_address = false;
    if (may_hold_pointers) for_each_address(value.first(size), [&](std::byte* /*address*/) { is_address = true; });
    if (!is_address) hash_into(state_->journal->digest().contents, value.first(size));
  }
}

Bytes ProgramRun::follow(Bytes memory) const {
  if (memory.size() == 0) return memory;
  auto owner = state_->moved.before_and_now(memory);
  if (!owner) owner = state_->views.before_and_now(memory);
  // An array that was moved from has left its result where it was.
  if (!owner || owner->second.size() == 0) return memory;
  const auto [before, now] = *owner;
  if (before.size() != now.size()) {
    throw DerivativeError(fmt::format(
        "adjoin: the program replaced an array of {} bytes, whose derivative is asked for, by one of {} bytes",
        before.size(), now.size()));
  }
  return now.rows(memory.data() - before.data(), memory.size());
}

void ProgramRun::check_results(std::initializer_list<Bytes> results) const {
  bool is_alike = false;
  for (const Bytes initial : results) {
    const Bytes result = follow(initial);
    for (const Bytes last : state_->last_results) {
      if (last.data() < end_of(result) && result.data() < end_of(last)) return;
      is_alike = is_alike || last.size() == result.size();
    }
  }
  if (!is_alike) return;
  warn(Warning::lost_result, program_label(),
       "its last result is in none of the Duplicated arrays. Swapping spans, pointers or whole containers is not "
       "followed; swap the arrays themselves, or copy the result");
}

void ProgramRun::add_input(const Use& input) {
  if (state_->outer_program != nullptr) {
    static const std::string label = "the derivative of a program inside another";
    state_->outer_program->before_launching(*state_->callers_queue, label, input.memory, /*may_write=*/false);
  }
  state_->used.add(input.memory);
  state_->active.add(input.memory);
  state_->inputs_and_results.add(input.memory);
  state_->watch.note({&program_label(), 0, input});
}

void ProgramRun::add_output(Bytes memory) { state_->used.add(memory); }

// It has a frame of its own, which lies below those of the callers and above those of the program.
[[gnu::noinline]] void ProgramRun::execute(std::span<const std::byte> captures, const std::function<void()>& program) {
  State& state = *state_;
  state.views.begin(captures, state.active, __builtin_frame_address(0));
  {
    // A launch or copy on the caller's own `Queue` object is surely a mistake, so it throws.
    const Scoped lent(QueueAccess::stream(state.queue).lent, state.callers_queue);
    const Observing observed(&state);
    program();
  }
  // A run in forward mode may have used memory of the caller's own that is gone by now.
  if (state.mode.has_adjoints || state.mode.checks) state.watch.compare_all(state.report_of_changes());
  state.watch.stop();
}

void ProgramRun::finish(Leave leave, const std::function<void()>& read) {
  State& state = *state_;
  const MovedArrays::Arrangement at_end = state.moved.now();
  if (state.mode.has_adjoints) {
    // Walking back restores the inputs, so the program's results are saved first if the caller wants them.
    const Snapshots results =
        leave == Leave::results ? state.whole.beginning().retaken(state.queue, nullptr) : Snapshots();
    const ConstantsChecked checked;
    state.is_walking_back = true;
    state.whole.walk_back();
    results.restore(state.queue, nullptr);
    state.moved.reinstate(at_end);
  }
  read();
  if (leave == Leave::inputs) {
    if (!state.mode.has_adjoints) state.whole.undo();
    state.moved.go_back_to({}, state.used);
    state.views.restore_contents(state.queue);
  }
  state.queue.synchronize();
}

void ProgramRun::run_segment(const std::function<void()>& first, std::function<void()> again) {
  State& state = *state_;
  const Observing unobserved(nullptr);
  Journal& outer = *state.journal;
  const MovedArrays::Arrangement arrangement = state.moved.now();
  // The first run keeps no steps, only the state from before the segment and the digest.
  Journal segment(state.shared, /*keeps_steps=*/false, &outer);
  {
    const Scoped inside(state.journal, &segment);
    const Observing observed(&state);
    first();
  }
  if (segment.leaks_temporary()) {
    throw DerivativeError(
        "adjoin::checkpointed: an array that a step made and wrote outlives the step; make it before the loop");
  }
  state.close(segment);
  outer.absorb(segment);
  outer.add_step([&state, &outer, arrangement, steps = std::move(again), before = segment.beginning(),
                  digest = segment.digest()](Queue& plain, Shadows& /*shadows*/) {
    before.restore(plain, state.shared.tangents);
    state.moved.go_back_to(arrangement, state.used);
    state.replay(outer, steps, digest);
  });
}

ProgramRun::Step::Step(ProgramRun& run, const std::string& label, Adjoint adjoint)
    : state_(run.state_.get()), label_(&label) {
  state_->journal->add_step(std::move(adjoint));
}

ProgramRun::Step::~Step() = default;

void ProgramRun::Step::use(int position, Use use) {
  state_->watch.compare(use.memory, state_->report_of_changes());
  if (use.has_constant_fields && state_->is_active(use.memory)) warn_of_constant_field(*label_, position);
  // The host may write to pinned memory at any time.
  use.is_saved = use.is_written || is_pinned_memory(use.memory.data());
  if (use.is_saved && !use.is_new) state_->journal->before_writing(use.memory);
  state_->used.add(use.memory);
  if (use.is_written) state_->inputs_and_results.add(use.memory);
  uses_.emplace_back(position, use);
}

void ProgramRun::Step::search(int position, std::span<const std::byte> value, bool may_refer) {
  for_each_address(value, [&](std::byte* address) {
    if (state_->is_active({address, 1})) warn_of_hidden_array(*label_, position);
    if (may_refer && is_on_stack(address) && (state_->mode.has_adjoints || state_->mode.checks)) {
      warn(Warning::hidden_array, *label_,
           "it refers to a local variable of the host, which its adjoint reads only after the program; capture by "
           "value");
    }
  });
  reach(value);
}

// An upload to that memory must be undone on the way back.
void ProgramRun::Step::reach(std::span<const std::byte> operation) {
  for_each_address(operation, [&](std::byte* address) { state_->used.add({address, 1}); });
}

void ProgramRun::Step::finish() {
  const bool is_active = std::ranges::any_of(
      uses_, [&](const auto& entry) { return entry.second.varies && state_->is_active(entry.second.memory); });
  std::vector<Bytes> results;
  for (const auto& [position, use] : uses_) {
    if (is_active && use.varies && use.is_written) results.push_back(use.memory);
    state_->watch.note({label_, position, use});
  }
  for (const Bytes result : results) state_->active.add(result);
  if (!results.empty()) state_->last_results = std::move(results);
}

}  // namespace adjoin::detail
