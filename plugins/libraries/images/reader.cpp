#include "reader.hpp"

#include <cmath>
#include <map>
#include <sluice/boxes.hpp>
#include <sluice/text_file.hpp>

#include "extensions.hpp"
#include "formats.hpp"
#include "resizing.hpp"
#include "transparency.hpp"

namespace images {

using namespace sluice;

namespace {

constexpr const char* floats = "float32";
/// Ends the saved state, except in runs of the releases up to 1.1.
constexpr const char* flattened = " flattened";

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

/// Judged from a few files, spread evenly.
bool are_mostly_animations(size_t count, const std::function<std::string(size_t)>& path_of) {
  const size_t tries = std::min<size_t>(count, 7);
  size_t animations = 0;
  for (size_t i = 0; i < tries && 2 * (i - animations) < tries; ++i) {
    const std::string path = path_of(i * count / tries);
    const Format format = format_of(start_of(path, signature_bytes));
    if (format != Format::gif && format != Format::png && format != Format::webp) continue;
    // A damaged file is reported in its turn.
    guard([&] { animations += decode(read_file(path, max_file_bytes)).left_out.frames ? 1 : 0; });
  }
  return 2 * animations > tries;
}

[[noreturn]] void refuse_animations() {
  throw BadInput("most of its files are animations, and a sample is one picture; save each frame that matters as a ",
                 R"(file, or give the dataset "extra": "drop" to use the first)");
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
       background_option,
       {"extra", SLUICE_VALUE_STRING, R"("auto")",
        "drop uses only the first page or frame of a file, and no channel beyond its colours; auto does that only to a "
        "stray animation",
        0, 0, "auto|drop"},
       {"reduce", SLUICE_VALUE_BOOL, "true",
        "Decode a large JPEG at a fraction of its size before resizing, which is much faster"},
       {"cache_mb", SLUICE_VALUE_INT, "0", "Memory in which to keep decoded images", 0, 1e7}});
  return own;
}

Reader::Reader(const Context& context)
    : run_(context.run()),
      size_(read_size(context)),
      grey_(context.flag("grey")),
      reduce_(context.flag("reduce")),
      drops_extra_(context.string("extra") == "drop"),
      background_(context.string("background")),
      depth_(context.string("depth")),
      gives_floats_(depth_ == floats),
      cache_room_(context.integer("cache_mb") << 20) {}

void Reader::fit(std::span<const std::string> names, const std::function<std::string(size_t)>& path_of) {
  if (!drops_extra_ && are_mostly_animations(names.size(), path_of)) refuse_animations();
  if (depth_ != "auto") return;
  choose_type(std::ranges::any_of(spread_by_extension(names), [&](size_t i) { return is_deep(path_of(i)); }));
}

void Reader::fit(std::span<const std::string> contents) {
  size_t animations = 0;
  bool has_deep = false;
  for (const std::string& file : contents) {
    guard([&] {  // a damaged photo is reported in its turn
      const Decoded image = decode(file, {1, 1});
      animations += image.left_out.frames ? 1 : 0;
      has_deep = has_deep || image.pixels.dtype() == SLUICE_FLOAT32;
    });
  }
  if (!drops_extra_ && 2 * animations > contents.size()) refuse_animations();
  if (depth_ == "auto") choose_type(has_deep);
}

std::string Reader::save() const { return text(gives_floats_ ? floats : "", is_of_earlier_release_ ? "" : flattened); }

void Reader::load(std::string_view saved) {
  is_of_earlier_release_ = !saved.ends_with(flattened);
  choose_type(saved.starts_with(floats));
}

void Reader::choose_type(bool gives_floats) {
  if (std::exchange(gives_floats_, gives_floats) == gives_floats) return;
  for (const auto& [index, image] : cache_) cache_room_ += static_cast<int64_t>(image.planes.bytes());
  cache_.clear();
}

void Reader::object(const std::string& objection) const {
  if (!objection.empty() && is_strict()) throw BadInput(objection);
}

void Reader::account_for(const std::string& path, LeftOut left_out) const {
  if (drops_extra_) return;
  if (left_out.pages) {
    object(R"(it has several pages, and a sample is one picture; save each page as a file, keep them together in an )"
           R"(hdf5 dataset, or give the dataset "extra": "drop" to use the first)");
  }
  if (left_out.channel) {
    object(R"(its last channel is not a colour, and is not marked as transparency; keep every channel in an hdf5 )"
           R"(dataset, or give the dataset "extra": "drop" to do without it)");
  }
  if (left_out.frames) frames_.about(path, "is an animation, so its first frame stands for it");
}

Tensor Reader::in_chosen_type(const Tensor& pixels) const {
  if (gives_floats_ == (pixels.dtype() == SLUICE_FLOAT32)) return pixels;
  if (gives_floats_) return fractions(pixels.data<uint8_t>(), {pixels.size(0), pixels.size(1)}, pixels.size(2), 8);
  if (depth_ != "uint8") {
    object(R"(it has more than 8 bits for a value, but the training set is read as bytes; train into a new folder )"
           R"(with "depth": "float32" in data.train to keep every bit, or set "depth": "uint8" in this dataset to )"
           "drop the lower ones");
  }
  return upper_bytes(pixels);
}

Reader::Prepared Reader::prepare(const std::string& path, std::string_view file, const Review& review) const {
  return within(path, [&]() -> Prepared {
    // Most raw files are TIFFs whose first page is a mere thumbnail.
    if (format_of(file) == Format::tiff && has_unreadable_extension(path))
      throw BadInput("it is in a format that Sluice does not read; convert it to PNG or TIFF");
    Decoded image = decode(file, reduce_ ? size_ : Size{});
    if (review) object(review(image));
    account_for(path, image.left_out);
    if (flatten(image, background_) && is_of_earlier_release_ && background_ == "auto") {
      object(R"(it is partly transparent, and this run was trained on the colours under that; give the dataset )"
             R"("background": "none" to go on with those, or train into a new folder to use the picture as it looks)");
    }
    Tensor pixels = in_chosen_type(image.pixels);
    if (grey_) pixels = to_grey(pixels);
    const Tensor planes = call<"aten::permute">(upright(pixels, image.orientation), Shape{2, 0, 1});
    return {contiguous(size_ == Size{} ? planes : resized(planes, size_)), image.upright_size()};
  });
}

Size Reader::read(const std::string& path, sluice_sample& sample, const Review& review) const {
  std::string file;
  return read_packed(path, [&] { return std::string_view(file = read_file(path, max_file_bytes)); }, sample, review);
}

Size Reader::read_packed(const std::string& place, const Contents& contents, sluice_sample& sample,
                         const Review& review) const {
  std::unique_lock lock(mutex_);
  Prepared image = cache_.contains(sample.index) ? cache_[sample.index] : Prepared{};
  if (!image.planes) {
    lock.unlock();
    image = prepare(place, contents(), review);
    lock.lock();
    // Every image is wanted once an epoch, so keeping the first that fit is as good as any other choice.
    const auto bytes = static_cast<int64_t>(image.planes.bytes());
    if (is_strict() && bytes <= cache_room_ && cache_.emplace(sample.index, image).second) cache_room_ -= bytes;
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
