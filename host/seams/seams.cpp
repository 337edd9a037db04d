#include "seams/seams.hpp"

#include "libtorch/backend.hpp"
#include "terminal/messages.hpp"

namespace sluice {

/// Collects what one plugin asks for while it is being created.
class Seams::Binder {
 public:
  Binder(const std::vector<Seam>& seams, const char* plugin) : seams_(seams), plugin_(plugin) {}

  std::vector<Claim> claims;
  std::string inactive;
  sluice_seam_binder table = sized<sluice_seam_binder>(
      this, callback<&Binder::replace>, callback<&Binder::wrap>,
      +[](void* self, const char* reason) { static_cast<Binder*>(self)->inactive = text("inactive: ", reason); });

 private:
  void replace(const char* name, const void* theirs) { claim(name, theirs, 0, nullptr); }
  void wrap(const char* name, const void* theirs, int32_t order, const void** next) {
    if (next == nullptr) throw BadInput("it wraps the seam \"", name, "\" with no place for `next`");
    claim(name, theirs, order, next);
  }
  void claim(const char* name, const void* theirs, int32_t order, const void** next) {
    const auto seam = std::ranges::find(seams_, name, &Seam::name);
    if (seam == seams_.end())
      throw BadInput("this host has no seam \"", name, "\"; the plugin may need a newer Sluice");
    std::vector<uintptr_t> words(seam->size / sizeof(uintptr_t));
    copy_sized(theirs, words.data(), seam->size, seam->size, text("table for the seam \"", name, '"'));
    if (std::count(words.begin() + 2, words.end(), 0) > 0)
      throw BadInput("its table for the seam \"", name, "\" lacks a function");
    claims.push_back({plugin_, &*seam, std::move(words), next, order});
  }

  const std::vector<Seam>& seams_;
  const char* plugin_;
};

Seams::Seams(Config& config, const sluice_run& run, const SeamTables& defaults) : SeamTables(defaults) {
  const auto seam = [](const char* name, auto& table) { return Seam{name, &table, sizeof table}; };
  seams_ = {seam(SLUICE_SEAM_WORKER, worker),       seam(SLUICE_SEAM_CODEC, codec),
            seam(SLUICE_SEAM_LOADER, loader),       seam(SLUICE_SEAM_TRANSFER, transfer),
            seam(SLUICE_SEAM_FORWARD, forward),     seam(SLUICE_SEAM_OPERATOR, operators),
            seam(SLUICE_SEAM_OPTIMIZER, optimizer), seam(SLUICE_SEAM_READBACK, readback),
            seam(SLUICE_SEAM_ENQUEUE, enqueue),     seam(SLUICE_SEAM_FLUSH, flush),
            seam(SLUICE_SEAM_CONSTANTS, constants), seam(SLUICE_SEAM_MEMORY, memory),
            seam(SLUICE_SEAM_THREADS, threads)};
  auto& entries = config.values["optimizations"].get_ref<Json::array_t&>();
  for (const bool implied : {false, true}) {
    for (const Json& entry : entries) {
      if (config.implied.contains(entry["plugin"]) != implied) continue;
      within(config.origin.place("optimizations"), [&] { add(config.plugin(entry), entry, run, implied); });
    }
  }
  std::erase_if(entries, [&](const Json& entry) {
    return std::ranges::none_of(instances_,
                                [&](const Instance& kept) { return entry["plugin"] == kept.plugin().name; });
  });
  // The owner first, then wrappers from the inside out. The config's order plays no part.
  std::ranges::sort(claims_, {}, [](const Claim& c) { return std::tuple(c.next != nullptr, c.order, c.plugin); });
  for (const Seam& each : seams_) bind(each);
  backend::bind_operators(&operators);
  backend::bind_constants(&constants);
  backend::bind_memory(&memory);
  backend::bind_threads(&threads);
}

Seams::~Seams() {
  backend::bind_operators(nullptr);
  backend::bind_constants(nullptr);
  backend::bind_memory(nullptr);
  backend::bind_threads(nullptr);
}

void Seams::add(const Plugin& plugin, const Json& options, const sluice_run& run, bool gives_way) {
  Binder binder(seams_, plugin.name);
  instances_.emplace_back(plugin, options, sluice_context{.run = &run, .seams = &binder.table});
  status_[plugin.name] = binder.inactive.empty() ? "active" : binder.inactive;
  if (!binder.inactive.empty()) return;
  for (const Claim& wanted : binder.claims) {
    for (const Claim& held : claims_) {
      if (held.seam != wanted.seam || held.next != nullptr || wanted.next != nullptr) continue;
      if (!gives_way) {
        throw BadInput('"', held.plugin, "\" and \"", plugin.name, "\" both replace the seam \"", held.seam->name,
                       "\"; disable one of them");
      }
      status_[plugin.name] = text("inactive: ", held.plugin, " holds the seam ", held.seam->name);
      instances_.pop_back();
      return;
    }
  }
  std::ranges::move(binder.claims, std::back_inserter(claims_));
}

void Seams::bind(const Seam& seam) {
  for (const Claim& claim : claims_) {
    if (claim.seam != &seam) continue;
    if (claim.next != nullptr) {
      std::vector<uintptr_t>& inner = inner_tables_.emplace_back(claim.table.size());
      *claim.next = std::memcpy(inner.data(), seam.table, seam.size);
    }
    std::memcpy(seam.table, claim.table.data(), seam.size);
  }
}

Json Seams::holders() const {
  Json all;
  for (const Seam& seam : seams_) {
    std::vector<std::string> names{"default"};
    for (const Claim& claim : claims_) {
      if (claim.seam != &seam) continue;
      if (claim.next == nullptr) names.clear();
      names.insert(names.begin(), claim.plugin);
    }
    all[seam.name] = joined(names, " > ");
  }
  return all;
}

}  // namespace sluice
