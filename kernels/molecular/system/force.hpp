// The open list of forces: what a force must have to join a `System`, and the box in which the System holds it.
#pragma once

#include <adjoin/core/components.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace adjoin::molecular {

struct System;
class ForceSetup;

/// Collects the addresses of a force's real parameters, by column. A column is named "Class.Element.attribute".
class ParameterList {
 public:
  struct Entries {
    std::string column;
    std::vector<double*> values;
  };

  /// Appends the values to a column.
  void add(std::string_view column, std::span<double> values) {
    std::vector<double*>& entries = entries_of(column);
    for (double& value : values) entries.push_back(&value);
  }

  /// Appends each real field of the terms to the column "element.attribute". There is an attribute for each such field.
  template <std::copyable Term>
  void add(std::string_view element, const std::vector<std::string>& attributes, std::vector<Term>& terms) {
    for (std::size_t k = 0; k < attributes.size(); ++k) {
      std::vector<double*>& entries = entries_of(std::string(element) + '.' + attributes[k]);
      for (Term& term : terms) {
        std::size_t field = 0;
        adjoin::for_each_scalar(
            [&]<class Field>([[maybe_unused]] Field& value) {
              if constexpr (std::same_as<Field, double>) {
                if (field++ == k) entries.push_back(&value);
              }
            },
            term);
      }
    }
  }

  [[nodiscard]] const std::vector<Entries>& columns() const { return columns_; }

 private:
  std::vector<double*>& entries_of(std::string_view column);

  std::vector<Entries> columns_;
};

/// How a force depends on where the atoms are. As it stands it promises nothing, and uses no box.
struct Reach {
  /// The moves of atoms that leave the energy as it is, which `move_near_origin` may therefore make.
  enum class Moves {
    none,
    all_together,
    by_box_vectors  ///< All together, and also each set of `joined` atoms alone, by whole box vectors.
  };

  Moves moves = Moves::none;
  bool periodic = false;  ///< Whether it uses the box.
  double cutoff = 0;      ///< Of its pairs, if it has one. A periodic box must be twice as wide.
  std::vector<Vec<int, 2>> joined{};
};

/// A force is plain data on the host. `name` is its class, `list_parameters` shows its real parameters, and `prepare`
/// sets up its evaluation on the device. It may also have `check(system)`, which throws `ArgumentError`, and `reach()`.
template <class F>
concept Force =
    std::copy_constructible<F> && requires(F& force, const F& fixed, ParameterList& list, ForceSetup& setup) {
      { fixed.name() } -> std::convertible_to<std::string>;
      force.list_parameters(list);
      fixed.prepare(setup);
    };

/// A force of any type, held by value.
class AnyForce {
 public:
  template <class F>
    requires(!std::same_as<F, AnyForce> && Force<F>)
  AnyForce(F force) : held_(std::make_unique<Holder<F>>(std::move(force))) {}

  AnyForce(const AnyForce& other) : held_(other.held_->copy()) {}
  AnyForce(AnyForce&&) noexcept = default;
  AnyForce& operator=(AnyForce other) noexcept {
    held_ = std::move(other.held_);
    return *this;
  }
  ~AnyForce() = default;

  /// The force, if it has this type, or else null.
  template <Force F>
  [[nodiscard]] F* as() {
    auto* const holder = dynamic_cast<Holder<F>*>(held_.get());
    return holder == nullptr ? nullptr : &holder->force;
  }
  template <Force F>
  [[nodiscard]] const F* as() const {
    return const_cast<AnyForce*>(this)->as<F>();
  }

  [[nodiscard]] std::string name() const { return held_->name(); }
  [[nodiscard]] Reach reach() const { return held_->reach(); }
  void list_parameters(ParameterList& list) { held_->list_parameters(list); }
  void check(const System& system) const { held_->check(system); }
  void prepare(ForceSetup& setup) const { held_->prepare(setup); }

 private:
  struct Held {
    virtual ~Held() = default;
    [[nodiscard]] virtual std::unique_ptr<Held> copy() const = 0;
    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] virtual Reach reach() const = 0;
    virtual void list_parameters(ParameterList& list) = 0;
    virtual void check(const System& system) const = 0;
    virtual void prepare(ForceSetup& setup) const = 0;
  };

  template <class F>
  struct Holder final : Held {
    F force;

    explicit Holder(F given) : force(std::move(given)) {}
    [[nodiscard]] std::unique_ptr<Held> copy() const override { return std::make_unique<Holder>(force); }
    [[nodiscard]] std::string name() const override { return force.name(); }
    [[nodiscard]] Reach reach() const override {
      if constexpr (requires { force.reach(); })
        return force.reach();
      else
        return {};
    }
    void list_parameters(ParameterList& list) override { force.list_parameters(list); }
    void check([[maybe_unused]] const System& system) const override {
      if constexpr (requires { force.check(system); }) force.check(system);
    }
    void prepare(ForceSetup& setup) const override { force.prepare(setup); }
  };

  std::unique_ptr<Held> held_;
};

}  // namespace adjoin::molecular
