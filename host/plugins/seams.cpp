#include "plugins/seams.hpp"

#include "graph/graph.hpp"
#include "libtorch/backend.hpp"
#include "terminal/messages.hpp"

namespace sluice {

/// Collects what one plugin asks for while it is being created.
class Seams::Binder {
 public:
  Binder(const std::vector<Seam>& seams, Account& account) : seams_(seams), account_(account) {}

  std::vector<Claim> claims;
  sluice_seam_binder table{.size = sizeof table,
                           .self = this,
                           .replace = callback<&Binder::replace>,
                           .wrap = callback<&Binder::wrap>,
                           .inactive = inactive,
                           .counter = counter};

 private:
  static void inactive(void* self, const char* reason) {
    static_cast<Binder*>(self)->account_.inactive_because = *reason != '\0' ? reason : "it gave no reason";
  }
  static int64_t* counter(void* self, const char* reason) {
    return &static_cast<Binder*>(self)->account_.counts[reason != nullptr ? std::optional(reason) : std::nullopt];
  }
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
    copy_sized(theirs, words.data(), seam->size, seam->first_size, text("table for the seam \"", name, '"'));
    // Only the functions that the seam began with are required. They follow `size` and `self`.
    if (std::ranges::count(std::span(words).first(seam->first_size / sizeof(uintptr_t)).subspan(2), 0) > 0)
      throw BadInput("its table for the seam \"", name, "\" lacks a function");
    claims.push_back({account_.plugin, &*seam, std::move(words), next, order});
  }

  const std::vector<Seam>& seams_;
  Account& account_;
};

Seams::Seams(const std::vector<PluginChoice>& optimizations, const sluice_run& run, const SeamTables& defaults)
    : SeamTables(defaults) {
  const auto seam = []<class Table>(const char* name, Table& table) {
    return Seam{name, &table, sizeof(Table), first_size<Table>()};
  };
  seams_ = {seam(SLUICE_SEAM_WORKER, worker),       seam(SLUICE_SEAM_CODEC, codec),
            seam(SLUICE_SEAM_LOADER, loader),       seam(SLUICE_SEAM_TRANSFER, transfer),
            seam(SLUICE_SEAM_FORWARD, forward),     seam(SLUICE_SEAM_OPERATOR, operators),
            seam(SLUICE_SEAM_OPTIMIZER, optimizer), seam(SLUICE_SEAM_READBACK, readback),
            seam(SLUICE_SEAM_ENQUEUE, enqueue),     seam(SLUICE_SEAM_FLUSH, flush),
            seam(SLUICE_SEAM_CONSTANTS, constants), seam(SLUICE_SEAM_MEMORY, memory),
            seam(SLUICE_SEAM_THREADS, threads),     seam(SLUICE_SEAM_GRAPH, graph)};
  for (const bool implied : {false, true}) {
    for (const PluginChoice& choice : optimizations) {
      if (choice.is_implied == implied) within(choice.place, [&] { add(choice, run); });
    }
  }
  // The owner first, then wrappers from the inside out. The config's order plays no part.
  std::ranges::sort(claims_, {}, [](const Claim& c) { return std::tuple(c.next != nullptr, c.order, c.plugin); });
  for (const Seam& each : seams_) bind(each);
  bind_graphs(&graph);
  backend::bind_operators(&operators);
  backend::bind_constants(&constants);
  backend::bind_memory(&memory);
  backend::bind_threads(&threads);
}

Seams::~Seams() {
  bind_graphs(nullptr);
  backend::bind_operators(nullptr);
  backend::bind_constants(nullptr);
  backend::bind_memory(nullptr);
  backend::bind_threads(nullptr);
}

void Seams::add(const PluginChoice& choice, const sluice_run& run) {
  const Plugin& plugin = *choice.plugin;
  Account& account = accounts_.emplace_back(plugin.name);
  Binder binder(seams_, account);
  instances_.emplace_back(choice, sluice_context{.run = &run, .seams = &binder.table});
  if (!account.inactive_because.empty()) return;
  for (const Claim& wanted : binder.claims) {
    for (const Claim& held : claims_) {
      if (held.seam != wanted.seam || held.next != nullptr || wanted.next != nullptr) continue;
      if (!choice.is_implied) {
        throw BadInput('"', held.plugin, "\" and \"", plugin.name, "\" both replace the seam \"", held.seam->name,
                       "\"; disable one of them");
      }
      account.inactive_because = text(held.plugin, " holds the seam ", held.seam->name);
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

std::vector<OptimizationReport> Seams::reports() const {
  std::vector<OptimizationReport> all;
  for (const Account& account : accounts_) {
    OptimizationReport& report = all.emplace_back(account.plugin, account.inactive_because, !account.counts.empty());
    for (const auto& [reason, count] : account.counts) {
      const int64_t calls = __atomic_load_n(&count, __ATOMIC_RELAXED);
      if (!reason) report.taken = calls;
      if (reason && calls > 0) report.passed_on[*reason] = calls;
    }
  }
  return all;
}

std::vector<std::pair<std::string, std::string>> Seams::holders() const {
  std::vector<std::pair<std::string, std::string>> all;
  for (const Seam& seam : seams_) {
    std::vector<std::string> names{"default"};
    for (const Claim& claim : claims_) {
      if (claim.seam != &seam) continue;
      if (claim.next == nullptr) names.clear();
      names.insert(names.begin(), claim.plugin);
    }
    all.emplace_back(seam.name, joined(names, " > "));
  }
  return all;
}

}  // namespace sluice
