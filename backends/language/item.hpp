// One item of a launch, and the geometry that it shares with its group.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <adjoin/backends/runtime/schedule.hpp>

namespace adjoin::detail {

// A kernel may declare `static constexpr` members `group_shape` (an int, or a Vec of ints) and `subgroup_width`.
template <class Kernel, int Rank>
constexpr Vec<int, Rank> declared_group_shape() {
  if constexpr (requires { Kernel::group_shape; }) {
    constexpr auto shape = Kernel::group_shape;
    static_assert(sizeof(shape) == Rank * sizeof(int),
                  "adjoin: group_shape needs one int for each dimension of the range");
    static_assert(
        detail::product(Vec<int, Rank>{shape}) >= 1 && detail::product(Vec<int, Rank>{shape}) <= max_group_size,
        "adjoin: a group has from 1 to 1024 items");
    return Vec<int, Rank>{shape};
  } else {
    return {};
  }
}

template <class Kernel>
constexpr int declared_subgroup_width() {
  if constexpr (requires { Kernel::subgroup_width; }) {
    constexpr int width = Kernel::subgroup_width;
    static_assert(width >= 1 && (width & (width - 1)) == 0 && width <= (on_gpu ? native_subgroup_width : 64),
                  "adjoin: subgroup_width is a power of two, at most the GPU's own width, or 64 on the host");
    return width;
  } else {
    return native_subgroup_width;
  }
}

// What is known of a launch's groups at compile time. It holds no type of the user's.
template <bool Phased, int Width, int... Shape>
struct GroupForm {
  static constexpr int rank = sizeof...(Shape);
  static constexpr bool phased = Phased;
  static constexpr int width = Width;
  static constexpr int fixed_size = (Shape * ...);  // 0 if the launch chooses.
  static constexpr int capacity = fixed_size == 0 ? max_group_size : (fixed_size + Width - 1) / Width * Width;

  // Groups of one sub-group share a block on a GPU, which keeps it busy, and synchronise as a warp.
  static constexpr bool packed = on_gpu && Phased && fixed_size == Width;
  static constexpr int groups_per_worker = packed ? 128 / Width : 1;

  ADJOIN_INLINE static constexpr Vec<int, rank> fixed_shape() { return {Shape...}; }
};

template <class Kernel, bool Phased, int... D>
auto form_of(std::integer_sequence<int, D...>) -> GroupForm<Phased, detail::declared_subgroup_width<Kernel>(),
                                                            detail::declared_group_shape<Kernel, sizeof...(D)>()[D]...>;

template <class Kernel, int Rank, bool Phased>
using FormOf = decltype(detail::form_of<Kernel, Phased>(Upto<Rank>{}));

// The queries that an item and a group have in common.
template <class Form>
class GroupGeometry {
 public:
  static constexpr int rank = Form::rank;
  static constexpr int subgroup_width = Form::width;

#if ADJOIN_BACKEND_OPENMP && !defined(__clang__)
  // The grid is copied field by field because g++, when it tunes for AMD's processors, keeps in memory any struct that
  // is copied in more than 72 bytes at once. Other compilers get the plain form: under nvcc 13.0 this one gives items
  // wrong indices.
  ADJOIN_INLINE GroupGeometry(const Grid<rank>& grid, Index group, const Indices<rank>& position)
      : grid_{grid.extents, grid.groups, grid.shape, grid.group_count, grid.origin, {}},
        group_(group),
        position_(position) {}
  ADJOIN_INLINE GroupGeometry(const GroupGeometry& other) : GroupGeometry(other.grid_, other.group_, other.position_) {}
  GroupGeometry& operator=(const GroupGeometry&) = default;
  ~GroupGeometry() = default;
#else
  ADJOIN_INLINE GroupGeometry(const Grid<rank>& grid, Index group, const Indices<rank>& position)
      : grid_(grid), group_(group), position_(position) {}
#endif

  /// The extents of the launch, and the indices of its first item.
  ADJOIN_INLINE Indices<rank> range() const { return grid_.extents; }
  ADJOIN_INLINE Indices<rank> range_origin() const { return grid_.origin; }

  /// The shape and size of a full group. Groups at the end of the range may have fewer items.
  ADJOIN_INLINE Vec<int, rank> group_shape() const { return Form::fixed_size > 0 ? Form::fixed_shape() : grid_.shape; }
  ADJOIN_INLINE int group_size() const { return detail::product(group_shape()); }

  /// The group's position, linear and Cartesian, and the number of groups.
  ADJOIN_INLINE Index group_index() const { return group_; }
  ADJOIN_INLINE Indices<rank> group_indices() const { return position_; }
  ADJOIN_INLINE Index group_count() const { return grid_.group_count; }

  /// The indices of the group's first item.
  ADJOIN_INLINE Indices<rank> group_origin() const {
    return detail::zip(Plus{}, grid_.origin, group_offset(), Upto<rank>{});
  }

  /// The extents of the part of the group that lies inside the range.
  ADJOIN_INLINE Vec<int, rank> group_extents() const {
    Vec<int, rank> extents = group_shape();
    const Indices<rank> left = range() - group_offset();
    adjoin::unrolled<rank>([&](int d)
                               ADJOIN_LAMBDA { extents[d] = static_cast<int>(adjoin::min(left[d], extents[d])); });
    return extents;
  }

 protected:
  // `Sum` wraps around, which would keep the compiler from widening a loop's counter.
  struct Plus {
    ADJOIN_INLINE constexpr Index operator()(Index a, Index b) const { return a + b; }
  };

  // How far the group's first item is from that of the launch.
  ADJOIN_INLINE Indices<rank> group_offset() const {
    return detail::zip(Product{}, position_, group_shape(), Upto<rank>{});
  }

  // The geometry of the group at another position.
  ADJOIN_INLINE GroupGeometry moved_to(const Indices<rank>& position) const {
    return {grid_, detail::flatten(position, grid_.groups), position};
  }

 private:
  Grid<rank> grid_;
  Index group_;
  Indices<rank> position_;
};

template <class Form>
class Item : public GroupGeometry<Form> {
 public:
  static constexpr bool is_item = true;

  ADJOIN_INLINE Item(const GroupGeometry<Form>& group, const Vec<int, Form::rank>& local, int linear)
      : GroupGeometry<Form>(group), local_(local), linear_(linear) {}

  /// The item's indices. The last runs fastest.
  ADJOIN_INLINE Indices<Form::rank> indices() const { return plus_local(this->group_origin()); }

  /// At rank 1 its index, and above that its number among the items of the launch, from 0.
  ADJOIN_INLINE Index index() const { return Form::rank == 1 ? indices()[0] : ordinal(); }

  // How far it is from the first item of the launch, and its number from 0 at any rank.
  ADJOIN_INLINE Indices<Form::rank> offset() const { return plus_local(this->group_offset()); }
  ADJOIN_INLINE Index ordinal() const { return detail::flatten(offset(), this->range()); }

  /// The position in the group.
  ADJOIN_INLINE Vec<int, Form::rank> local_indices() const { return local_; }
  ADJOIN_INLINE int local_index() const { return linear_; }

  /// The position in the sub-group, and the sub-group's in the group.
  ADJOIN_INLINE int lane() const { return linear_ & (Form::width - 1); }
  ADJOIN_INLINE int subgroup_index() const { return linear_ / Form::width; }

  /// The item at other indices of the same launch.
  ADJOIN_INLINE Item at(const Indices<Form::rank>& other) const {
    const auto shape = this->group_shape();
    const auto group = this->moved_to(detail::zip(Quotient{}, other - this->range_origin(), shape, Upto<Form::rank>{}));
    const auto local = adjoin::convert<Vec<int, Form::rank>>(other - group.group_origin());
    return {group, local, detail::flatten(local, shape)};
  }

  template <class Body>
  ADJOIN_INLINE void each(const Body& /*body*/) const {
    static_assert(never<Body>, "adjoin: a kernel with phases declares its first parameter as 'Workgroup auto group'");
  }

 private:
  ADJOIN_INLINE Indices<Form::rank> plus_local(const Indices<Form::rank>& first) const {
    return detail::zip(typename Item::Plus{}, first, local_, Upto<Form::rank>{});
  }

  Vec<int, Form::rank> local_;
  int linear_;
};

// The item and phase that a thread is running. Array views read it to check `own` indices and writes between phases.
// After inlining the compiler knows its values, so the checks mostly fold away.
template <int Rank>
struct Cursor {
  Indices<Rank> item{};
  bool in_phase = false;
  bool read_between_phases = false;
  int phases = 0;  // That have begun.
};

}  // namespace adjoin::detail
