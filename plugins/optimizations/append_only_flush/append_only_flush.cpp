#include <numeric>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

class AppendOnlyFlush : public Optimization {
 public:
  explicit AppendOnlyFlush(const Context& context)
      : fan_in_(context.integer("fan_in")), taken_(Counter::of_taken(context)) {
    replace(context, SLUICE_SEAM_FLUSH, sized<sluice_flush_seam>(this, callback<&AppendOnlyFlush::flush>));
  }

 private:
  static constexpr int64_t levels = 3;
  static constexpr int64_t max_merged_bytes = int64_t{1} << 30U;

  /// To keep files few, segments carry over like the digits of a counter: every `fan_in` of one level become one of the
  /// next. Levels are limited, so no row is written more than a fixed number of times.
  void flush(const sluice_flush* flush) const {
    int64_t absorbed = 0;
    for (int64_t level = 0, flushes = 1; level < levels; ++level, flushes *= fan_in_) {
      const int64_t end = flush->segment_count - absorbed;
      const int64_t first = end - (fan_in_ - 1);
      if (first < 0 || std::count(flush->segment_flushes + first, flush->segment_flushes + end, flushes) != fan_in_ - 1)
        break;
      if (std::accumulate(flush->segment_bytes + first, flush->segment_bytes + flush->segment_count, int64_t{0}) >
          max_merged_bytes)
        break;
      absorbed += fan_in_ - 1;
    }
    check(flush->seal(flush->self, absorbed));
    taken_.add();
  }

  int64_t fan_in_;
  Counter taken_;
};

}  // namespace

SLUICE_PLUGIN(AppendOnlyFlush, .name = "append_only_flush", .help = "Writes only the new rows at each flush",
              .options = {{"fan_in", SLUICE_VALUE_INT, "128",
                           "How many small segments are joined into one, to keep files few", 2, 100000}})
