// Builds a system's tables.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/field/ewald_formulas.hpp>
#include <adjoin/kernels/molecular/formulas/stages.hpp>
#include <algorithm>
#include <complex>

namespace adjoin::molecular::detail {
namespace {

// Collects the bonded terms of every kind into chunks.
class Chunks {
 public:
  template <int Arity, class Term>
  void add(Cell cell, const TermList<Arity, Term>& list, const Columns& columns, int force = 0) {
    std::vector<TermRow> rows;
    for (std::size_t i = 0; i < list.atoms.size(); ++i) {
      TermRow row{{}, 0, !list.periodic.empty() && list.periodic[i]};
      if constexpr (std::same_as<Term, int>) row.number = list.terms[i];
      if constexpr (std::same_as<Term, PeriodicTorsion<double>>) row.number = list.terms[i].periodicity;
      for (int first = 0; first < Arity; first += 4) {
        std::copy_n(&list.atoms[i][first], std::min(Arity, 4), row.atoms.components);
        rows.push_back(row);
      }
    }
    const Index count = std::ssize(rows);
    for (Index first = 0; first < count; first += tile_size) {
      const auto size = static_cast<std::int16_t>(std::min<Index>(count - first, tile_size));
      Entry& entry = entries_.emplace_back();
      entry.order = {static_cast<double>(first) / static_cast<double>(count), cell};
      entry.chunk = {{columns.first + first, columns.stride}, cell, size, static_cast<std::int16_t>(force)};
      std::copy_n(rows.begin() + first, size, entry.rows.begin());
    }
  }

  // The kinds are interleaved, so that any share of the chunks is as much work as another.
  void upload(Queue& queue, Model& model) {
    std::ranges::sort(entries_, {}, &Entry::order);
    std::vector<Chunk> chunks;
    std::vector<TermRow> rows;
    rows.reserve(entries_.size() * tile_size);
    for (const Entry& entry : entries_) {
      chunks.push_back(entry.chunk);
      rows.insert(rows.end(), entry.rows.begin(), entry.rows.end());
    }
    model.chunks = to_device(queue, chunks);
    model.term_rows = to_device(queue, rows);
  }

 private:
  struct Entry {
    std::pair<double, Cell> order;
    Chunk chunk;
    std::array<TermRow, tile_size> rows;
  };

  std::vector<Entry> entries_;
};

void upload_maps(Queue& queue, const CorrectionMaps& cmap, Model& model) {
  std::vector<MapPlace> places;
  std::vector<int> map_of_entry;
  for (const auto& map : cmap.maps) {
    places.push_back({static_cast<int>(map_of_entry.size()), map.size});
    map_of_entry.resize(map_of_entry.size() + map.energies.size(), static_cast<int>(places.size()) - 1);
  }
  model.maps = to_device(queue, places);
  model.map_of_entry = to_device(queue, map_of_entry);
}

void upload_sites(Queue& queue, const System& system, Model& model) {
  if (system.virtual_sites.empty()) return;
  const std::vector<std::vector<int>> weights = weight_places(system);
  std::vector<int> links;
  for (const std::vector<int>& round : site_rounds(system)) {
    std::vector<SiteRow> rows;
    for (const int number : round) {
      const VirtualSite& site = system.virtual_sites[number];
      rows.push_back({site.kind, site.atom, static_cast<int>(links.size()), static_cast<int>(site.parents.size())});
      links.insert(links.end(), site.parents.begin(), site.parents.end());
      links.insert(links.end(), weights[number].begin(), weights[number].end());
    }
    model.site_rounds.push_back(to_device(queue, rows));
  }
  model.site_links = to_device(queue, links);
}

// Appends the squared moduli of the spline's Fourier coefficients. On a grid of even size one of them is zero, and is
// replaced by the mean of its neighbours, as in OpenMM.
void append_moduli(std::vector<double>& all, int size) {
  constexpr std::array<double, spline_order - 1> at_knots{1.0 / 24, 11.0 / 24, 11.0 / 24, 1.0 / 24};
  std::vector<double> moduli(size);
  for (int k = 0; k < size; ++k) {
    std::complex<double> sum;
    for (int j = 0; j < std::ssize(at_knots); ++j)
      sum += std::polar(at_knots.at(j), 2 * std::numbers::pi * j * k / size);
    moduli[k] = std::norm(sum);
  }
  for (int k = 0; k < size; ++k) {
    if (moduli[k] < 1e-7) moduli[k] = (moduli[(k + size - 1) % size] + moduli[(k + 1) % size]) / 2;
  }
  all.insert(all.end(), moduli.begin(), moduli.end());
}

void check_frames(const System& system, Index frames) {
  const Index most = (Index{1} << 30) / (system.atom_count() + tile_size);
  if (frames < 1 || frames > most)
    throw ArgumentError(fmt::format("a batch of this system takes from 1 to {} frames, not {}", most, frames));
  if (frames > 1 && system.is_periodic())
    throw ArgumentError(fmt::format("a periodic system is evaluated a frame at a time, not {} at once", frames));
}

}  // namespace

std::vector<double> spline_moduli(const Vec3<int>& grid) {
  std::vector<double> moduli;
  for (const int size : grid.components) append_moduli(moduli, size);
  return moduli;
}

// Fills a model from its system, force by force.
class ModelBuilder {
 public:
  ModelBuilder(Queue& on, const System& from, const ForceFieldOptions& with, Model& into)
      : queue(&on), system(&from), options(&with), model(&into), layout(from), unclaimed_(layout.columns) {}

  void build() {
    model->parameter_count = layout.count;
    model->built_in_parameter_count = layout.built_in_count;
    add_terms(bond_cell, system->bonds, "HarmonicBondForce.Bond.d");
    add_terms(angle_cell, system->angles, "HarmonicAngleForce.Angle.a");
    add_terms(torsion_cell, system->torsions, "PeriodicTorsionForce.Torsion.phase");
    add_terms(rb_torsion_cell, system->rb_torsions, "RBTorsionForce.Torsion.c0");
    if (system->cmap) {
      chunks_.add(cmap_cell, system->cmap->torsions, {});
      upload_maps(*queue, *system->cmap, *model);
      model->first_map_entry = first_of(layout.columns, "CMAPTorsionForce.Energy.e");
    }
    for (const Nonbonded* force : all_nonbonded(*system)) add_nonbonded(*force);
    chunks_.upload(*queue, *model);
    model->screenings = to_device(*queue, screenings_);
    std::ranges::sort(offsets_, {}, [](const OffsetRow& row) { return std::pair{row.target.first, row.scales.first}; });
    model->offsets = to_device(*queue, offsets_);
    upload_sites(*queue, *system, *model);
    if (const auto& settings = system->implicit_solvent) {
      Model::Solvent& solvent =
          model->solvent.emplace(Model::Solvent{*settings, claim("GBSAOBCForce.Particle.q", model->atom_count),
                                                list_for(settings->method, settings->cutoff, {})});
      solvent.settings.particles = std::vector<SolvatedParticle<double>>();
    }
    for (int force = 0; force < model->force_count; ++force) {
      ForceSetup setup(*this, force);
      system->forces[force].prepare(setup);
    }
    if (!formulas->stages.empty()) model->formulas = formulas;
  }

  // A batch of frames takes all pairs, and leaves the cutoff to the potential.
  int list_for(NonbondedMethod method, double cutoff, std::span<const Vec<int, 2>> excluded) {
    if (method == NonbondedMethod::no_cutoff || options->frames > 1) cutoff = std::numeric_limits<double>::infinity();
    std::vector<std::pair<int, int>> pairs;
    for (const auto& [i, j] : excluded) {
      if (i != j) pairs.emplace_back(std::minmax(i, j));
    }
    std::ranges::sort(pairs);
    const auto [found, is_new] =
        lists_.try_emplace({is_periodic(method), cutoff, std::move(pairs)}, std::ssize(model->lists));
    if (!is_new) return found->second;
    std::vector<Vec<int, 2>> distinct;
    for (const auto& [i, j] : std::get<2>(found->first)) distinct.push_back({i, j});
    ListState& state = ListAccess::state(
        model->lists.emplace_back(*queue, model->atom_count, to_device(*queue, distinct), cutoff, options->skin));
    model->list_is_periodic.push_back(is_periodic(method));
    state.frames = options->frames;
    // Without waiting, timing would decide when the list grows. That changes the order of sums, and so their last bits.
    state.waits |= options->deterministic;
    return found->second;
  }

  [[nodiscard]] Index place_of_global(std::string_view name) const {
    return first_of(layout.columns, "Global." + global_named(*system, name).name);
  }

  Queue* queue;
  const System* system;
  const ForceFieldOptions* options;
  Model* model;
  ParameterLayout layout;
  std::shared_ptr<Formulas> formulas = std::make_shared<Formulas>();

 private:
  // The next `count` terms of a column and of those that follow it.
  Columns claim(std::string_view first_column, Index count) {
    Column& column = *std::ranges::find(unclaimed_, first_column, &Column::name);
    return {std::exchange(column.first, column.first + count), column.count};
  }

  template <class List>
  void add_terms(Cell cell, const std::optional<List>& list, std::string_view first_column) {
    if (list) chunks_.add(cell, *list, claim(first_column, std::ssize(list->terms)));
  }

  void add_offsets(const std::vector<ParameterOffset>& offsets, const Columns& targets) {
    for (const ParameterOffset& offset : offsets) {
      const GlobalParameter& global = global_named(*system, offset.parameter);
      offsets_.push_back({{targets.first + offset.index, targets.stride},
                          claim("NonbondedForce.Offset.q", 1),
                          place_of_global(global.name),
                          global.default_value.value_or(global.value),
                          global.default_follows_value});
    }
  }

  void add_mesh(int force, bool of_dispersion, const PmeSettings& settings) const {
    model->meshes.push_back({force, of_dispersion, settings, to_device(*queue, spline_moduli(settings.grid))});
  }

  void add_nonbonded(const Nonbonded& force) {
    const auto number = static_cast<int>(model->pairs.size());
    if (number == std::numeric_limits<decltype(Chunk::force)>::max())
      throw ArgumentError(fmt::format("a system may have {} nonbonded forces", number));
    Model::Pairs pairs{.settings = force,
                       .particles = claim("NonbondedForce.Particle.q", model->atom_count),
                       .list = list_for(force.method, force.cutoff, force.exceptions.atoms),
                       .tail = {}};
    Nonbonded& settings = pairs.settings;
    settings.particles = std::vector<Particle<double>>();
    settings.exceptions = {};
    const Columns exceptions = claim("NonbondedForce.Exception.q", std::ssize(force.exceptions.terms));
    chunks_.add(nonbonded_cell, force.exceptions, exceptions, number);
    add_offsets(force.particle_offsets, pairs.particles);
    add_offsets(force.exception_offsets, exceptions);

    if (has_mesh(force.method)) add_mesh(number, false, settings.pme = resolved_pme(force, system->box));
    if (force.method == NonbondedMethod::ewald)
      add_ewald_sum(*formulas, settings.pme = resolved_ewald(force, system->box), pairs.particles, model->atom_count);
    screenings_.push_back({is_ewald_sum(force.method) ? settings.pme.alpha : 0, pairs.particles.first});
    if (force.method == NonbondedMethod::ljpme) {
      settings.switching_distance.reset();
      add_mesh(number, true, resolved_dispersion_pme(force, system->box));
      add_ljpme_pairs(*formulas, force, model->meshes.back().settings.alpha, pairs.particles, pairs.list);
    } else if (is_periodic(force.method) && force.dispersion_correction) {
      pairs.tail = tail_integrals(force.cutoff, force.switching_distance);
    }
    if (is_ewald_sum(force.method) && !settings.switching_distance)
      pairs.long_range = LongRangeSlope::fitted(settings.pme.alpha, force.cutoff);
    model->pairs.push_back(std::move(pairs));
  }

  std::vector<Column> unclaimed_;
  Chunks chunks_;
  std::vector<Screening> screenings_;
  std::vector<OffsetRow> offsets_;
  std::map<std::tuple<bool, double, std::vector<std::pair<int, int>>>, int> lists_;
};

Model::Model(Queue& queue, const System& system, const ForceFieldOptions& options)
    : atom_count(system.atom_count()),
      frames(options.frames),
      force_count(static_cast<int>(system.forces.size())),
      deterministic(options.deterministic),
      box_cutoffs(detail::box_cutoffs(system)),
      stripes(on_gpu && frames == 1 && !deterministic ? max_stripes : 1) {
  check_system(system);
  check_frames(system, frames);
  ModelBuilder(queue, system, options, *this).build();
}

}  // namespace adjoin::molecular::detail

namespace adjoin::molecular {

Queue& ForceSetup::queue() const { return *builder_->queue; }
const System& ForceSetup::system() const { return *builder_->system; }
const ForceFieldOptions& ForceSetup::options() const { return *builder_->options; }
Index ForceSetup::place_of_global(std::string_view name) const { return builder_->place_of_global(name); }
detail::Formulas& ForceSetup::formulas() const { return *builder_->formulas; }
void ForceSetup::add_step(detail::AddedStep step) { builder_->model->steps.push_back(std::move(step)); }

int ForceSetup::list_for(NonbondedMethod method, double cutoff, std::span<const Vec<int, 2>> excluded) const {
  return builder_->list_for(method, cutoff, excluded);
}

Index ForceSetup::first_of(std::string_view column) const {
  const std::vector<Column>& parts = builder_->layout.parts_of_force[force_];
  const auto found = std::ranges::find(parts, column, &Column::name);
  if (found == parts.end())
    throw ArgumentError(fmt::format("{} has listed no column {}", system().forces[force_].name(), column));
  return found->first;
}

}  // namespace adjoin::molecular
