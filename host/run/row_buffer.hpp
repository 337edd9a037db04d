// Collects what signals record, until it is flushed.
#pragma once

#include <functional>
#include <sluice/batch.hpp>

#include "run/held_values.hpp"

namespace sluice {

class RowBuffer {
 public:
  explicit RowBuffer(const sluice_enqueue_seam& seam) : seam_(seam) {}

  /// Later calls of record() are about this batch, which must stay alive. It gets rows once something is recorded.
  void begin_batch(const char* split, int64_t epoch, int64_t step, const Batch& batch);
  /// `per` is any SLUICE_PER_ value but SLUICE_PER_STEP.
  void record(int32_t per, std::string_view name, const sluice_array& values);
  void record(int32_t per, std::string_view name, Tensor values);
  void add_metrics(const char* split, int64_t epoch, int64_t step,
                   const std::vector<std::pair<std::string, double>>& metrics);

  /// Records samples' columns from what was held for them.
  using Work = std::function<void(const Outputs& held)>;
  /// Keeps `values` for the work that `owner` has put off.
  void hold(const void* owner, std::string_view name, const Tensor& values);
  /// Once `owner` has held all that it wants of this batch. The work is done now, or later for more batches.
  void put_off(const void* owner, Work work);

  /// Whether any table has `rows` waiting, or memory calls for a flush.
  bool is_full(int64_t rows) const { return most_rows_ >= rows || bytes_ >= max_bytes; }
  /// Hands over the waiting rows, reading back any that are still on the device.
  Tables take();
  /// All rows so far, taken or not.
  RowCounts counts() const;

 private:
  static constexpr size_t max_bytes = size_t{64} << 20U;

  struct Stretch {
    int64_t first;
    int64_t count;
  };
  /// Rows of one table that are recorded together.
  struct Span {
    Table* table = nullptr;
    std::vector<Stretch> stretches;  ///< ascending
    int64_t count = 0;
  };
  /// Rows whose values are in a tensor that cannot be read yet.
  struct Unread {
    Span rows;
    size_t column;
    Tensor values;
  };
  struct PutOff {
    const void* owner;
    Span rows;
    HeldValues values;
    Work work;
  };

  const Span& open(int32_t per);
  PutOff& put_off_by(const void* owner);
  void do_work(PutOff& put_off);
  /// The column, padded up to the row `first`.
  Column& column_for(Table& table, int64_t first, std::string_view name, sluice_dtype dtype,
                     std::span<const int64_t> row_shape);
  Column& signal_column(const Span& span, int32_t per, std::string_view name, sluice_dtype dtype,
                        std::span<const int64_t> shape);
  void add_rows(Table& table, int64_t count, int64_t epoch, int64_t step);
  void read_back();

  sluice_enqueue_seam seam_;
  Tables tables_;
  RowCounts taken_;
  std::vector<Unread> unread_;
  std::vector<PutOff> put_off_;
  int64_t most_rows_ = 0;
  size_t bytes_ = 0;

  std::string split_;
  int64_t epoch_ = 0;
  int64_t step_ = 0;
  const Batch* batch_ = nullptr;
  std::array<Span, 6> spans_;        ///< the batch's, by SLUICE_PER_ value; without rows until something is recorded
  const Span* worked_on_ = nullptr;  ///< takes their place during work that was put off
};

/// Refuses a name that HDF5 or CSV would mangle, or that the host uses itself.
void require_column_name(std::string_view name);

}  // namespace sluice
