// What a force of your own is written with: `Evaluation` in general, and `TermForce` for a list of bonded terms.
#pragma once

#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/kernels/molecular/field/pass.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>

namespace adjoin::molecular {

/// One evaluation of a force field, as a force sees it. S is a real, or a dual number when higher derivatives are asked
/// for. The force adds its energy and its first derivatives in S, and the rest follows.
template <RealNumber S>
class Evaluation {
 public:
  Evaluation(const detail::Pass<S>& pass, detail::Cell cell) : pass_(&pass), cell_(cell) {}

  [[nodiscard]] Queue& queue() const { return *pass_->queue; }
  [[nodiscard]] Index atom_count() const { return pass_->model->atom_count; }
  [[nodiscard]] Index frame_count() const { return pass_->model->frames; }
  [[nodiscard]] const Box& box() const { return pass_->box; }

  /// Frame after frame, with the virtual sites in their places.
  [[nodiscard]] Span<const Vec3<S>> positions() const { return pass_->positions; }

  /// All the flat parameters.
  [[nodiscard]] Span<const S> parameters() const { return pass_->parameters; }

  /// Whether they are those of the last evaluation in this scalar.
  [[nodiscard]] bool has_same_parameters() const { return pass_->same_parameters; }

  /// Whether they may have tangents.
  [[nodiscard]] bool parameters_vary() const { return pass_->parameters_vary; }

  [[nodiscard]] bool wants_energy() const { return pass_->energy; }
  [[nodiscard]] bool wants_virial() const { return pass_->virial; }
  [[nodiscard]] bool wants_parameter_gradients() const { return pass_->parameter_gradients.wanted(); }

  /// An argument for a launch. The kernel calls `add(item.index(), frame, value)` with an energy or a `Virial`.
  [[nodiscard]] auto totals() const { return pass_->accumulator(cell_); }

  /// Likewise, with `add(frame * atom_count + atom, gradient)`. The gradient is minus the force.
  [[nodiscard]] auto gradient() const { return pass_->work->gradient.adder(); }

  /// Likewise, with `add(frame * parameters.size() + place, slope)`. Add to it only if it is wanted.
  [[nodiscard]] auto parameter_gradients() const {
    return pass_->work->added_gradients.adder(wants_parameter_gradients());
  }

 private:
  const detail::Pass<S>* pass_;
  detail::Cell cell_;
};

namespace detail {

template <class Term, int Arity>
struct ListedTerm {
  Term term;  // Only its integer fields are used; the reals come from the flat parameters.
  Vec<int, Arity> atoms;
  bool periodic;
};

template <template <class> class Term, int Arity, class S>
struct AddListedTerms : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::terms";
  static constexpr int capacity = detail::tape_capacity_for<Term<S>>() + (Differentiable<S> ? kink_entries : 0);

  Span<const ListedTerm<Term<double>, Arity>> rows;
  Span<const Index> columns;  // Where each real field's values start.
  Span<const Vec3<S>> positions;
  Span<const S> parameters;
  Images<PlainOf<S>> images;
  Index atom_count;
  bool by_parameters;
  Reporter tape_too_short;

  template <class Visit>
  ADJOIN_INLINE void for_each_real(Term<S>& term, Index number, const Visit& visit) const {
    int column = 0;
    adjoin::for_each_scalar(
        [&]<class Field>([[maybe_unused]] Field& field) ADJOIN_LAMBDA {
          if constexpr (RealNumber<Field>) visit(field, columns[column++] + number);
        },
        term);
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto totals, auto gradient, auto parameter_gradients) const {
    const EachFrame terms{rows.size()};
    const int frame = terms.frame_of(group.group_index());
    auto energies = group.private_value(S{});
    auto virials = group.private_value(Virial<S>{});
    terms.each(group, [&](auto item, Index number) ADJOIN_LAMBDA {
      const auto row = rows[number];
      auto term = adjoin::convert<Term<S>>(row.term);
      for_each_real(term, number, [&](S& field, Index place) ADJOIN_LAMBDA { field = parameters[place]; });
      Points<S, Arity> points;
      adjoin::unrolled<Arity>([&](int k) ADJOIN_LAMBDA { points[k] = positions[frame * atom_count + row.atoms[k]]; });
      if (row.periodic) detail::join(images, points);
      bool fits = true;
      auto results = adjoin::try_value_and_gradient<capacity>(
          [](const auto& own, const auto& at) ADJOIN_LAMBDA { return detail::term_energy(own, at); }, fits, term,
          points);
      if (!fits) tape_too_short.report(detail::tape_capacity_for<Term<S>>());
      energies[item] = std::get<0>(results);
      adjoin::unrolled<Arity>([&](int k) ADJOIN_LAMBDA {
        gradient.add(frame * atom_count + row.atoms[k], std::get<2>(results)[k]);
        adjoin::accumulate(virials[item], detail::virial_of(points[k] - points[0], std::get<2>(results)[k]));
      });
      if (!by_parameters) return;
      for_each_real(std::get<1>(results), number, [&](S& slope, Index place) ADJOIN_LAMBDA {
        parameter_gradients.add(frame * parameters.size() + place, slope);
      });
    });
    detail::add_from_lanes(group, totals, frame, energies);
    if (totals.wants_virial()) detail::add_from_lanes(group, totals, frame, virials);
  }
};

}  // namespace detail

/// Terms as `add_terms` takes them, as a force for `System::forces`. Its columns are "class_name.Term.attribute", with
/// an attribute for each real field of the term.
template <template <class> class Term, int Arity>
  requires(Arity >= 2 && Arity <= 4)
struct TermForce {
  std::string class_name;
  std::vector<std::string> attributes;
  TermList<Arity, Term<double>> list;

  [[nodiscard]] std::string name() const { return class_name; }
  [[nodiscard]] Reach reach() const { return detail::reach_of(list); }
  void list_parameters(ParameterList& parameters) { parameters.add(class_name + ".Term", attributes, list.terms); }

  void check(const System& system) const {
    adjoin::require_size(class_name, "the list of attributes", std::ssize(attributes),
                         adjoin::detail::scalars_in<Term<double>, double>());
    detail::check_term_atoms(class_name + " term", list, system.atom_count());
  }

  void prepare(ForceSetup& setup) const {
    std::vector<detail::ListedTerm<Term<double>, Arity>> rows;
    for (std::size_t i = 0; i < list.terms.size(); ++i)
      rows.push_back({list.terms[i], list.atoms[i], !list.periodic.empty() && list.periodic[i]});
    std::vector<Index> columns;
    for (const std::string& attribute : attributes)
      columns.push_back(setup.first_of(class_name + ".Term." + attribute));
    setup.add(
        OnDevice{adjoin::to_device(setup.queue(), rows), adjoin::to_device(setup.queue(), columns), reach().periodic});
  }

  struct OnDevice {
    Array<detail::ListedTerm<Term<double>, Arity>> rows;
    Array<Index> columns;
    bool periodic;

    template <RealNumber S>
    void operator()(const Evaluation<S>& evaluation) const {
      using Kernel = detail::AddListedTerms<Term, Arity, S>;
      const Kernel kernel{{},
                          rows,
                          columns,
                          evaluation.positions(),
                          evaluation.parameters(),
                          detail::Images<detail::PlainOf<S>>(periodic ? Boundary(evaluation.box()) : std::nullopt),
                          evaluation.atom_count(),
                          evaluation.wants_parameter_gradients(),
                          Reporter(evaluation.queue(), Kernel::label, detail::long_potential)};
      adjoin::launch(evaluation.queue(), kernel, detail::EachFrame{rows.size()}.range(evaluation.frame_count()),
                     evaluation.totals(), evaluation.gradient(), evaluation.parameter_gradients());
    }
  };
};

}  // namespace adjoin::molecular
