#include "product.hpp"

namespace kernels {
namespace {

/// Below this many multiplications, waking another thread costs more than it saves.
constexpr int64_t least_shared_work = 300000;

int64_t work_of(const Product& product) {
  int64_t per_column = 0;
  for (const PixelClass& pixels : std::span(product.classes, product.class_count)) {
    for (const Segment& segment : std::span(pixels.segments, pixels.segment_count))
      per_column += pixels.pixel_count * segment.length;
  }
  return product.items * per_column * product.weights.width;
}

/// Transposing the weights is costly, so parts then take their own columns. Otherwise they take their own items.
void multiply_sparse(const Product& product, int64_t part, int64_t parts, float* packed) {
  const int64_t width = product.weights.width;
  const auto column = [&](int64_t at) { return std::min(width, (boundary(width, at, parts) + 15) / 16 * 16); };
  if (product.weights.column_stride != 1 && width >= 16 * parts) {
    routines().multiply_sparse(product, column(part), column(part + 1), 0, product.items, packed);
  } else {
    routines().multiply_sparse(product, 0, width, boundary(product.items, part, parts),
                               boundary(product.items, part + 1, parts), packed);
  }
}

/// A large product as tasks, each for one panel and some items. A panel's neighbours find those items in the cache.
class Blocks {
 public:
  explicit Blocks(const Product& product) : product_(&product) {
    int64_t pixels = 0;
    for (const PixelClass& each : std::span(product.classes, product.class_count)) pixels += each.pixel_count;
    const Weights& weights = product.weights;
    // Each task packs its panel again, which some hundreds of rows pay for.
    const int64_t rows = std::max<int64_t>(512, 65536 / (weights.depth + weights.width));
    blocks_ = std::clamp<int64_t>(product.items * pixels / rows, 1, product.items);
    panels_ = (weights.width + routines().panel - 1) / routines().panel;
  }

  int64_t count() const { return blocks_ * panels_; }
  void run(int64_t task) const {
    const int64_t block = task / panels_;
    routines().multiply(*product_, task % panels_ * routines().panel, boundary(product_->items, block, blocks_),
                        boundary(product_->items, block + 1, blocks_), scratch(routines().scratch));
  }

 private:
  const Product* product_;
  int64_t blocks_;
  int64_t panels_;
};

/// False if there are too few tasks to share out evenly.
bool multiply_in_blocks(std::span<const Product> products, int64_t threads) {
  std::vector<Blocks> all;
  int64_t count = 0;
  for (const Product& product : products) {
    if (product.is_sparse) return false;
    count += all.emplace_back(product).count();
  }
  if (count < 4 * threads) return false;
  run_tasks(count, threads, [&](int64_t task) {
    auto blocks = all.begin();
    for (; task >= blocks->count(); ++blocks) task -= blocks->count();
    blocks->run(task);
  });
  return true;
}

}  // namespace

float* scratch(int64_t floats) {
  struct alignas(64) Line {
    std::array<float, 16> values;
  };
  thread_local std::vector<Line> lines;
  lines.resize(std::max<size_t>(lines.size(), (floats / 16) + 1));
  return lines[0].values.data();
}

void multiply(std::span<const Product> products, int threads) {
  const Routines& run = routines();
  int64_t work = 0;
  for (const Product& product : products) work += work_of(product);
  const int64_t parts = std::clamp<int64_t>(work / least_shared_work, 1, threads);
  if (work >= 100 * least_shared_work && multiply_in_blocks(products, parts)) return;
  sluice::parallel(parts, [&](int64_t part) {
    float* packed = scratch(run.scratch);
    for (const Product& product : products) {
      if (product.is_sparse) {
        multiply_sparse(product, part, parts, packed);
        continue;
      }
      // Columns times items is the work. A part takes an equal stretch of it, and so packs as few panels as it can.
      const int64_t width = product.weights.width;
      const int64_t begin = boundary(width * product.items, part, parts);
      const int64_t end = boundary(width * product.items, part + 1, parts);
      for (int64_t column = 0; column < width; column += run.panel) {
        const auto item_at = [&](int64_t place) {
          return std::clamp<int64_t>((place - (column * product.items)) / std::min(run.panel, width - column), 0,
                                     product.items);
        };
        if (item_at(begin) < item_at(end)) run.multiply(product, column, item_at(begin), item_at(end), packed);
      }
    }
  });
}

bool has_wide_vectors() { return &routines() != &baseline_routines || std::getenv("SLUICE_KERNELS") != nullptr; }

bool is_intel() {
#ifdef __x86_64__
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace kernels
