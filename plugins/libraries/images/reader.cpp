#include "reader.hpp"

#include <cmath>
#include <map>
#include <sluice/boxes.hpp>
#include <sluice/text_file.hpp>

#include "formats.hpp"
#include "resizing.hpp"

namespace images {

using namespace sluice;

namespace {

constexpr size_t max_file_bytes = size_t{1} << 30U;
constexpr const char* floats = "float32";

/// `pixels` is [height, width, channels].
Tensor upright(Tensor pixels, int orientation) {
  constexpr std::array flips_rows{false, false, false, true, true, false, false, true, true};
  constexpr std::array flips_columns{false, false, true, true, false, false, true, true, false};
  if (orientation >= 5) pixels = call<"aten::transpose.int">(pixels, 0, 1);
  if (flips_rows.at(orientation)) pixels = call<"aten::flip">(pixels, Shape{0});
  if (flips_columns.at(orientation)) pixels = call<"aten::flip">(pixels, Shape{1});
  return contiguous(pixels);
}

/// With the weights of ITU-R 601.
Tensor to_grey(const Tensor& pixels) {
  if (pixels.size(2) == 1) return pixels;
  Tensor grey = Tensor::empty({pixels.size(0), pixels.size(1), 1}, pixels.dtype());
  if (pixels.dtype() == SLUICE_UINT8) {
    const auto* rgb = pixels.data<uint8_t>();
    for (uint8_t& level : std::span(grey.data<uint8_t>(), grey.numel())) {
      level = static_cast<uint8_t>(((rgb[0] * 19595U) + (rgb[1] * 38470U) + (rgb[2] * 7471U) + 32768U) >> 16U);
      rgb += 3;
    }
  } else {
    const auto* rgb = pixels.data<float>();
    for (float& level : std::span(grey.data<float>(), grey.numel())) {
      level = static_cast<float>((rgb[0] * 0.299) + (rgb[1] * 0.587) + (rgb[2] * 0.114));
      rgb += 3;
    }
  }
  return grey;
}

/// The upper 8 of 16 bits.
Tensor upper_bytes(const Tensor& pixels) {
  Tensor bytes = Tensor::empty(pixels.shape(), SLUICE_UINT8);
  const auto* from = pixels.data<float>();
  std::transform(from, from + pixels.numel(), bytes.data<uint8_t>(), [](float fraction) {
    return static_cast<uint8_t>(std::lrint(std::clamp(fraction, 0.0F, 1.0F) * 65535) / 256);
  });
  return bytes;
}

/// Positions spread evenly among the names of each extension, so that a few TIFFs among many photos are all looked at.
std::vector<size_t> spread_by_extension(std::span<const std::string> names) {
  std::map<std::string_view, std::vector<size_t>> groups;
  constexpr size_t longest_extension = 5;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string_view name = names[i];
    const size_t dot = name.rfind('.');
    const bool has_extension = dot != std::string_view::npos && name.size() - dot <= longest_extension;
    groups[has_extension ? name.substr(dot) : ""].push_back(i);
  }
  std::vector<size_t> chosen;
  for (const auto& [extension, members] : groups) {
    const bool is_photo = lower_case(extension).starts_with(".jp");  // hardly ever deep
    const size_t count = std::min<size_t>(members.size(), is_photo ? 4 : 500);
    for (size_t i = 0; i < count; ++i) chosen.push_back(members[i * members.size() / count]);
  }
  return chosen;
}

}  // namespace

std::vector<Option> Reader::options(std::vector<Option> own) {
  own.insert(
      own.end(),
      {{"size", SLUICE_VALUE_INTS, "null", "[height, width] to resize to; by default images stay as they are", 1, 8192},
       {"grey", SLUICE_VALUE_BOOL, "false", "One channel instead of red, green and blue"},
       {"depth", SLUICE_VALUE_STRING, R"("auto")",
        "float32 keeps every bit of 16-bit and float images, and uint8 only the upper 8; auto looks at the files", 0, 0,
        "auto|uint8|float32"},
       {"reduce", SLUICE_VALUE_BOOL, "true",
        "Decode a large JPEG at a fraction of its size before resizing, which is much faster"},
       {"cache_mb", SLUICE_VALUE_INT, "0", "Memory in which to keep decoded images", 0, 1e7}});
  return own;
}

Reader::Reader(const Context& context)
    : size_(read_size(context)),
      grey_(context.flag("grey")),
      reduce_(context.flag("reduce")),
      depth_(context.string("depth")),
      gives_floats_(depth_ == floats),
      has_first_rules_(context.run().data_rules == 0),
      predicting_(context.run().predicting != 0),
      cache_room_(context.integer("cache_mb") << 20) {}

void Reader::fit(std::span<const std::string> names, const std::function<std::string(size_t)>& path_of) {
  if (depth_ != "auto" || has_first_rules_) return;
  gives_floats_ = std::ranges::any_of(spread_by_extension(names), [&](size_t i) { return is_deep(path_of(i)); });
}

std::string Reader::save() const { return gives_floats_ ? floats : ""; }

void Reader::load(std::string_view saved) {
  if (gives_floats_ == (saved == floats)) return;
  gives_floats_ = saved == floats;
  for (const auto& [index, image] : cache_) cache_room_ += static_cast<int64_t>(image.planes.bytes());
  cache_.clear();
}

void Reader::require_known_to_run(std::string_view file) const {
  if (!has_first_rules_ || predicting_) return;
  const Format format = format_of(file);
  if (format == Format::unknown || format == Format::jpeg || format == Format::png || format == Format::webp) return;
  throw BadInput("this run was begun by a Sluice that read only JPEG, PNG and WebP; a new run reads this file too");
}

void Reader::report(const std::string& path, LeftOut left_out) const {
  if (left_out.frames)
    frames_.about(path, "has several pages or frames, and only the first is used; save each as a file to use them all");
  if (left_out.transparency) {
    transparency_.about(path,
                        "its transparency is dropped, and the colours under it are used; if the picture depends on it, "
                        "save it on a background");
  }
  if (left_out.channel)
    channel_.about(path, "its last channel is not a colour, and is dropped; an hdf5 dataset keeps every channel");
}

Tensor Reader::in_chosen_type(const std::string& path, const Tensor& pixels) const {
  if (gives_floats_ == (pixels.dtype() == SLUICE_FLOAT32)) return pixels;
  if (gives_floats_) return fractions(pixels.data<uint8_t>(), {pixels.size(0), pixels.size(1)}, pixels.size(2), 8);
  if (has_first_rules_) {
    lower_bits_.about(path, "only its upper 8 bits are used, as when this run began; a new run keeps them all");
  } else if (depth_ != "uint8") {
    throw BadInput(
        R"(it has more than 8 bits for a value, but the training set is read as bytes; train into a new folder with "depth": "float32" in data.train to keep every bit, or with "depth": "uint8" in this dataset to drop the lower ones)");
  }
  return upper_bytes(pixels);
}

Reader::Prepared Reader::prepare(const std::string& path, const Review& review) const {
  const std::string file = read_file(path, max_file_bytes);
  return within(path, [&]() -> Prepared {
    require_known_to_run(file);
    Decoded image = decode(file, reduce_ ? size_ : Size{});
    if (review) review(image);
    report(path, image.left_out);
    Tensor pixels = in_chosen_type(path, image.pixels);
    if (grey_) pixels = to_grey(pixels);
    const Tensor planes = call<"aten::permute">(upright(pixels, image.orientation), Shape{2, 0, 1});
    return {contiguous(size_ == Size{} ? planes : resized(planes, size_)), image.upright_size()};
  });
}

Size Reader::read(const std::string& path, sluice_sample& sample, const Review& review) const {
  std::unique_lock lock(mutex_);
  Prepared image = cache_.contains(sample.index) ? cache_[sample.index] : Prepared{};
  if (!image.planes) {
    lock.unlock();
    image = prepare(path, review);
    lock.lock();
    // Every image is wanted once an epoch, so keeping the first that fit is as good as any other choice.
    const auto bytes = static_cast<int64_t>(image.planes.bytes());
    if (bytes <= cache_room_ && cache_.emplace(sample.index, image).second) cache_room_ -= bytes;
  }
  lock.unlock();
  const sluice_tensor_info planes = image.planes.info();
  const std::array<int64_t, 3> shape{grey_ ? 1 : 3, planes.shape[1], planes.shape[2]};
  const int64_t copies = shape[0] / planes.shape[0];
  const auto bytes = static_cast<int64_t>(image.planes.bytes());
  auto* out = allocate<char>(sample, copies * bytes);
  for (int64_t copy = 0; copy < copies; ++copy) std::memcpy(out + (copy * bytes), planes.data, bytes);
  sample.input = make_array(out, planes.dtype, shape);
  set_frame(sample, static_cast<double>(image.original.width), static_cast<double>(image.original.height));
  return image.original;
}

}  // namespace images
