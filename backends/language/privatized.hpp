// The binding of a `privatized` array, which ends with a launch of its own.
#pragma once

#include <adjoin/backends/language/launch.hpp>
#include <cstring>

namespace adjoin::detail {

struct SumPrivateCopies {
  static constexpr const char* label = "adjoin::privatized::sum";

  template <class T>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto target, const T* first, Index stride, int count) const {
    for (int copy = 0; copy < count; ++copy) {
      const auto* const values = reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(first) + copy * stride);
      target.add(item.index(), values[item.index()]);
    }
  }
};

template <class SpanType>
  requires(on_gpu)
struct Binding<Privatized<SpanType>> : ArrayBinding<SpanType, Sharing::privatized> {
  Binding(const Privatized<SpanType>& array, Request& request) : Binding::ArrayBinding(array.span, request) {}
};

template <class SpanType>
  requires(!on_gpu)
struct Binding<Privatized<SpanType>> : Stateless {
  using T = typename SpanType::Element;
  SpanType span;
  Index offset;

  Binding(const Privatized<SpanType>& array, Request& request)
      : span(array.span), offset(request.resources.private_bytes) {
    request.announce(span);
    request.resources.private_bytes += detail::round_up(span.size() * Index{sizeof(T)}, 64);
  }

  template <class Form>
  ArrayView<SpanType, Sharing::worker, Form> view(State& /*state*/, const Context<Form>& context) const {
    if (context.private_copies == nullptr) return {span, context};
    std::byte* const copy = context.private_copies + offset;
    std::memset(copy, 0, static_cast<std::size_t>(span.size()) * sizeof(T));
    return {Span<T>(reinterpret_cast<T*>(copy), span.size()), context};
  }

  void after(const Launched& launch) const {
    if (launch.workers == 1 || span.size() == 0) return;
    adjoin::launch(launch.queue, SumPrivateCopies{}, span.size(), adjoin::own(span),
                   reinterpret_cast<const T*>(launch.private_copies + offset), launch.private_bytes,
                   launch.workers - 1);
  }
};

}  // namespace adjoin::detail
