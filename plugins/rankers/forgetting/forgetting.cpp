// Toneva et al., "An Empirical Study of Example Forgetting during Deep Neural Network Learning", 2019.
#include <sluice/ranker.hpp>

using namespace sluice;

struct Forgetting : Ranker {
  explicit Forgetting(const Context& context) {
    const int32_t task = context.run().data->task;
    if (task != SLUICE_CLASSIFICATION && task != SLUICE_TAGS) throw BadInput("it needs one class for each sample");
    columns = {"label", "prediction"};
  }

  struct History {
    int32_t forgotten = 0;
    int32_t epoch = -1;
    bool was_learnt = false;
    bool is_learnt = false;
  };

  static void add(History& history, const Row& row) {
    // Only an epoch's first draw counts, or a sample that a sampler repeats would get more chances.
    if (history.epoch == row.epoch) return;
    history.epoch = static_cast<int32_t>(row.epoch);
    const bool is_right = row[0] == row[1];
    history.forgotten += history.is_learnt && !is_right ? 1 : 0;
    history.is_learnt = is_right;
    history.was_learnt |= is_right;
  }

  static double score(const History& history) { return history.was_learnt ? history.forgotten : HUGE_VAL; }
};

SLUICE_PLUGIN(Forgetting, .name = "forgetting", .help = "How often a right prediction was followed by a wrong one")
