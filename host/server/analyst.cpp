#include "server/analyst.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <thread>

#include "config/rankers.hpp"
#include "libtorch/backend.hpp"
#include "training/reopen.hpp"

namespace sluice {
namespace {

/// Past these, the search for copies would hold up the next ranking for minutes.
constexpr int64_t most_embedded_values = 60'000'000;
constexpr int64_t most_samples_to_compare = 200'000;

/// What an analysis went by. It is done again only when that has changed, since it reads every row.
struct Basis {
  const Catalog* catalog = nullptr;
  int64_t stage = -1;
  int64_t edit_entries = 0;

  bool operator==(const Basis& other) const = default;
};

class Analyst {
 public:
  Analyst(ServedRuns& runs, ServedRun& run) : runs_(runs), run_(run) {}

  void work() {
    std::unique_lock lock(runs_.mutex);
    if (ranked_.catalog != nullptr && seconds_since(run_.asked_at) > 10) return;  // nobody is looking
    if (guard([&] { run_.catch_up(); }) != SLUICE_OK) return;                     // the page is told when it asks
    const RunView& view = run_.view;
    const std::shared_ptr<const RunReader> opened = view.run();
    const Curves& curves = view.curves();
    // A live run is ranked once for each epoch, and a quiet one for each step that it has stopped at.
    const bool is_moving = view.is_live() && seconds_since(moved_at(curves.last_step())) < 3 + flush_seconds(*opened);
    const Basis basis{&opened->catalog(), is_moving ? curves.last_epoch() : (INT32_MAX + curves.last_step()),
                      view.edits().entries()};
    const Basis for_duplicates{&opened->catalog(), view.is_live() && curves.last_epoch() < 2 ? -1 : 0};
    const bool ranks = basis != ranked_ && (!is_moving || Clock::now() >= rests_until_);
    const bool compares = !ranks && for_duplicates.stage >= 0 && for_duplicates != compared_;
    if (!ranks && !compares) return;
    (ranks ? ranked_ : compared_) = ranks ? basis : for_duplicates;
    kept_ = opened;
    // Rounding depends on the number of threads, so the commands' order and flags take as many as they have.
    backend::start_compute(cpu, ranks && !is_moving ? runs_.ranking_threads : 1);
    lock.unlock();

    Listings listings;
    Duplicates duplicates;
    Quality quality;
    LoggedIndices sparse_indices;
    const Clock::time_point started = Clock::now();
    const sluice_status status = guard([&] {
      const auto run = std::make_shared<const RunReader>(run_.folder);
      sparse_indices = run->sparse_indices();
      if (ranks) listings = ranked_listings(run, rankers_of(*run));
      if (compares) duplicates = compare(*run);
      if (compares) quality = judge(*run);
    });
    rests_until_ = Clock::now() + (9 * (Clock::now() - started));

    lock.lock();
    if (run_.view.run() != opened && !opened->catalog().is_recorded) return;  // the folder holds another run by now
    if (status == SLUICE_OK && sparse_indices != run_.view.run()->sparse_indices()) {  // positions have shifted
      (ranks ? ranked_ : compared_) = {};
      return;
    }
    run_.trouble = status == SLUICE_OK ? "" : host->error();
    ++run_.version;
    if (status != SLUICE_OK) return;
    if (ranks) run_.view.adopt(std::move(listings));
    if (compares) run_.view.adopt(std::make_shared<const Duplicates>(std::move(duplicates)));
    if (compares) run_.view.adopt(std::make_shared<const Quality>(std::move(quality)));
    ++(ranks ? run_.ranking_version : run_.duplicates_version);
    lock.unlock();
    malloc_trim(0);
  }

 private:
  static double flush_seconds(const RunReader& run) {
    return run.attempts().back().config.value(Json::json_pointer("/store/flush_seconds"), 5.0);
  }

  Clock::time_point moved_at(int64_t step) {
    if (std::exchange(step_, step) != step) moved_at_ = Clock::now();
    return moved_at_;
  }

  static int64_t embedded_values(const RunReader& run) {
    for (const ColumnType& column : run.rows().layout("embeddings/train").columns) {
      if (column.name == "embedding") return element_count(column.row_shape) * run.catalog().sample_count();
    }
    return 0;
  }

  std::vector<PluginChoice> rankers_of(const RunReader& run) const {
    const std::scoped_lock lock(runs_.mutex);  // plugins are loaded by one thread at a time
    return choose_rankers(run.folder().config(), runs_.plugin_folders);
  }

  Duplicates compare(const RunReader& run) const {
    if (run.catalog().sample_count() > most_samples_to_compare || embedded_values(run) > most_embedded_values)
      return {.impossible = "the run is too large for that here; use sluice duplicates, or sluice report"};
    std::unique_lock lock(runs_.mutex);  // plugins are created by one thread at a time
    ReopenedData data = reopen_data(run, runs_.plugin_folders);
    lock.unlock();
    return find_duplicates(run, std::move(data));
  }

  Quality judge(const RunReader& run) const {
    if (run.catalog().sample_count() > most_samples_to_compare)
      return {.impossible = "the run is too large for that here; use sluice quality, or sluice report"};
    std::unique_lock lock(runs_.mutex);
    const ReopenedData data = reopen_photos(run, runs_.plugin_folders);
    lock.unlock();
    return judge_quality(run, data);
  }

  ServedRuns& runs_;
  ServedRun& run_;
  std::shared_ptr<const RunReader> kept_;  ///< so that no other catalog gets the address of the one in a Basis
  Basis ranked_;
  Basis compared_;
  Clock::time_point rests_until_;
  int64_t step_ = -1;
  Clock::time_point moved_at_ = Clock::now();
};

}  // namespace

void keep_analysing(ServedRuns& runs) {
  setpriority(PRIO_PROCESS, 0, 10);  // on Linux, of this thread alone
  std::list<Analyst> analysts;
  for (ServedRun& run : runs.all) analysts.emplace_back(runs, run);
  while (true) {
    for (Analyst& analyst : analysts) guard([&] { analyst.work(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace sluice
