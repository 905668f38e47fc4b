// The outputs of a recorded launch that are marked `inactive`.
//
// What the launch stores there is a constant, so the element must lose the derivatives that it had before. Elements
// that it does not store must keep theirs. So the launch marks each element that it stores, and a step that follows it
// zeroes the shadows of the marked elements.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/program/run.hpp>
#include <adjoin/ad/scalars/local_gradient.hpp>

namespace adjoin::detail {

template <class View, class Marks>
class MarkingView : public View, public Indexing<MarkingView<View, Marks>, View::rank> {
  using At = Position<View::rank>;

 public:
  // Its elements are values, since an assignment of what the element already holds could not be noticed.
  using Guard = NoGuard;
  using Reference = const typename View::Value;
  using Indexing<MarkingView, View::rank>::operator[];
  using Indexing<MarkingView, View::rank>::operator();

  ADJOIN_INLINE Reference element(Guard& /*guard*/, const Indices<View::rank>& at) const {
    return View::read(detail::as_position(at));
  }

  ADJOIN_INLINE explicit MarkingView(const Both<View, Marks>& views) : View(views.first), marks_(views.second) {}

  template <class V = typename View::Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    View::store(at, value);
    marks_.store(at, true);
  }

  template <class... AnyScope>
  ADJOIN_INLINE auto atomic(const At& at, AnyScope... scope) const {
    marks_.store(at, true);
    return View::atomic(at, scope...);
  }

 private:
  Marks marks_;
};

template <class Argument>
struct Marking {
  template <class Views>
  using SeenAs = MarkingView<decltype(Views::first), decltype(Views::second)>;
  Argument argument;
};

struct ZeroMarked {
  static constexpr const char* label = "adjoin::inactive";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto shadow, auto marks) const {
    const auto at = detail::as_position(item.indices());
    if (marks[at]) shadow.store(at, detail::filled_with<typename decltype(shadow)::Value>(0));
  }
};

// The inactive outputs of one launch.
template <bool Tangents, bool Adjoints>
class InactiveOutputs {
 public:
  explicit InactiveOutputs(ProgramRun& run) : run_(&run) {}

  template <class Argument>
  Argument mark_stores(const Argument& argument) {
    return argument;
  }

  template <class Argument, class S = decltype(detail::bare_span(std::declval<Argument>()))>
    requires IsArray<Argument> &&
             (!std::is_const_v<typename S::Element>) && RealNumber<typename Shape<typename S::Element>::Real>
  auto mark_stores(const Inactive<Argument>& argument) {
    const S span = detail::bare_span(argument);
    const native::Handle storage = detail::allocate(QueueAccess::stream(run_->queue()), span.size());
    const Span<bool, S::rank> marks(static_cast<bool*>(storage.get()), Dense<S::rank>{span.extents()});
    adjoin::clear(run_->queue(), marks);
    zeroings_.emplace_back([span, marks, storage](Queue& queue, ShadowMemory& memory) {
      adjoin::launch(queue, ZeroMarked{}, span.extents(), memory.of(span), marks);
    });
    return Marking<Both<Inactive<Argument>, Span<bool, S::rank>>>{{argument, marks}};
  }

  // Call it after the launch. It zeroes the tangents now, and records a step that zeroes the adjoints on the way back.
  void zero_shadows() {
    for (const auto& zero_marked : zeroings_) {
      if constexpr (Tangents) zero_marked(run_->queue(), run_->shadows().tangents);
      if constexpr (Adjoints) {
        run_->add_step([zero_marked](Queue& queue, Shadows& shadows) {
          zero_marked(queue, shadows.adjoints);
          if constexpr (Tangents) zero_marked(queue, shadows.adjoint_tangents);
        });
      }
    }
  }

 private:
  ProgramRun* run_;
  std::vector<std::function<void(Queue&, ShadowMemory&)>> zeroings_;
};

}  // namespace adjoin::detail
