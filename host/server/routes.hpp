// What the page can ask for. docs/live.md lists the routes.
#pragma once

#include <deque>

#include "server/analyst.hpp"
#include "server/http.hpp"

namespace sluice {

class Routes {
 public:
  Routes(ServedRuns& runs, bool is_read_only) : runs_(runs), is_read_only_(is_read_only) {}

  /// For a request that has been let through. Any thread may call it.
  HttpResponse answer(const HttpRequest& request);

 private:
  /// What a query has found. It stays as it was, so that later pages and a bulk edit are of what the user has seen.
  struct Selection {
    int64_t id;
    const ServedRun* run;
    std::shared_ptr<const Listing> listing;
    std::vector<uint32_t> places;
  };

  HttpResponse page() const;
  ServedRun& run_at(const Json& number);
  const Selection& selection_in(const Json& asked, const ServedRun& run) const;

  static Json overview(ServedRun& run, const Json& asked);
  Json cards(ServedRun& run, const Json& asked);
  static Json sample(ServedRun& run, const Json& asked);
  Json compare(ServedRun& run, const Json& asked);
  Json edit(ServedRun& run, const Json& asked);
  std::vector<Edit> edits_to_selection(ServedRun& run, const Json& asked) const;

  ServedRuns& runs_;
  bool is_read_only_;
  std::deque<Selection> selections_;
  int64_t selections_made_ = 0;
};

}  // namespace sluice
