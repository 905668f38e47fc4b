// The `Note` that belongs to the calling thread.
#pragma once

#include <adjoin/backends/language/thread_state.hpp>
#include <adjoin/core/note.hpp>

namespace adjoin::detail {

// A note in four bytes, since a GPU reserves local memory for the note of each thread even where the compiler has
// removed all use of it. A thread's stack is far below 8 MiB, so the address of any local gives the bits that it lacks.
class ShortNote {
 public:
  ADJOIN_INLINE void open(void* slot, int nesting) {
    word_ = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(slot)) << 8 | bits_of(nesting);
  }
  ADJOIN_INLINE bool has_nesting(int nesting) const { return (word_ & nesting_mask) == bits_of(nesting); }
  ADJOIN_INLINE Change change() const { return static_cast<Change>(word_ & change_mask); }
  ADJOIN_INLINE void set(Change change) { word_ = (word_ & ~change_mask) | static_cast<std::uint32_t>(change); }

  ADJOIN_INLINE void* slot() const {
    char local = 0;
    const auto near = reinterpret_cast<std::uintptr_t>(&local);
    const auto distance = static_cast<std::int32_t>((word_ & ~0xffU) - (static_cast<std::uint32_t>(near) << 8)) >> 8;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(near + static_cast<std::uintptr_t>(Index{distance}));
  }

 private:
  static constexpr std::uint32_t change_mask = 0x07;
  static constexpr std::uint32_t nesting_mask = 0xf8;

  ADJOIN_INLINE static std::uint32_t bits_of(int nesting) {
    return static_cast<std::uint32_t>(nesting) << 3 & nesting_mask;
  }

  std::uint32_t word_;
};

// The calling thread's note. The generator sees no body, and gives each probe a variable of its own.
#if ADJOIN_DETAIL_DERIVING
ADJOIN_FUNCTION Note& note_of_thread();
#else
ADJOIN_INLINE auto& note_of_thread() { return detail::state_of_thread<std::conditional_t<on_gpu, ShortNote, Note> >(); }
#endif

}  // namespace adjoin::detail
