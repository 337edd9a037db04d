#include "config/config.hpp"
#include "datasets/coco/annotations_copy.hpp"
#include "datasets/coco/masks.hpp"
#include "datasets/csv/dates.hpp"
#include "datasets/hdf5/lzf.hpp"
#include "datasets/idx/idx_file.hpp"
#include "datasets/tags/conll.hpp"
#include "datasets/tags/lists.hpp"
#include "datasets/voc/annotation.hpp"
#include "datasets/webdataset/index.hpp"
#include "datasets/yolo/description.hpp"
#include "datasets/yolo/label_file.hpp"
#include "files/safetensors.hpp"
#include "parsers.hpp"
#include "run/written_edits.hpp"
#include "tables/class_sets.hpp"
#include "tables/joined_labels.hpp"
#include "tables/text_copy.hpp"

namespace sluice::fuzz {
namespace {

void draw_coco(std::string_view bytes) {
  constexpr images::Size size{7, 9};
  std::vector<uint8_t> mask(size.height * size.width);
  for (const coco::Annotation& annotation : coco::parse_annotations(std::string(bytes)).annotations) {
    for (const std::vector<double>& polygon : annotation.polygons) coco::draw_polygon(polygon, size, mask.data());
    coco::draw_runs(annotation.runs, size, mask.data());
  }
}

/// What a copy holds must be readable again.
template <class Read>
void require_readable(const Read& read) {
  if (guard(read) != SLUICE_OK) throw Error("the copy is refused: ", host->error());
}

void change_coco(std::string_view bytes) {
  const std::string path = as_file(bytes);
  const coco::Annotations all = coco::parse_annotations(read_text_file(path, SIZE_MAX), coco::Shapes::boxes);
  if (all.annotations.empty() || all.images.empty() || all.categories.empty()) return;
  const coco::Changes::Box box{all.images[0].key, all.categories[0].key, Rect{1, 2, 3, 4}};
  coco::Changes changes{.shapes = coco::Shapes::boxes, .added = {box}};
  changes.changed[{all.annotations.front().image, all.annotations.front().id}] = box;
  if (all.annotations.size() > 1) changes.instances.emplace(all.annotations.back().image, all.annotations.back().id);
  fs::remove(scratch_file("copy"));
  coco::write_annotations_copy(path, "", scratch_file("copy"), changes);
  require_readable(
      [] { coco::parse_annotations(read_text_file(scratch_file("copy"), SIZE_MAX), coco::Shapes::boxes); });
}

void change_voc(std::string_view bytes) {
  const Cleaning::Instance box{"a", std::array<double, 4>{1, 2, 3, 4}};
  voc::Changes changes{.added = {box}};
  if (!voc::parse_annotation(std::string(bytes)).objects.empty()) changes.changed[0] = box;
  voc::with_changes(std::string(bytes), changes);
}

void read_conll(std::string_view bytes) {
  tags::items_in(bytes);
  tags::Conll file(bytes, "input");
  file.choose_columns({.may_lack = bytes.size() % 2 == 0});
  file.for_each_sentence([](const tags::Conll::Sentence& /*sentence*/) {});
}

void read_table(const std::string& path) {
  tables::Sheet sheet({.path = path, .label = "label", .known_column = "label"});
  sheet.parse({});
  for (const tables::Column& column : sheet.columns()) {
    if (column.is_text) csv::take_dates(sheet, column.name, csv::DateOrder::unknown);
  }
  if (sheet.find("label").empty() || sheet.rows() < 3) return;
  const tables::FileEdits edits{.sheet = &sheet,
                                .rows = sheet.rows(),
                                .discarded = {0},
                                .cells = {{1, {{sheet.find("label"), {.value = "a \"b\",;"}}}},
                                          {2, {{sheet.find("label"), {.like = {{path, 0}}}}}}}};
  fs::remove(scratch_file("copy"));
  tables::copy_text_file(path, edits, scratch_file("copy"));
  tables::find_joining(sheet.spelt_labels(), 0);
  tables::ListedLabels(sheet, sheet.spelt_labels(), "|").by_name();
}

void read_edits(std::string_view bytes) {
  Catalog catalog{.labels = {SLUICE_CLASSIFICATION, {"a", "=b"}}};
  catalog.splits["train"] = {.count = 2, .ids = {"1", "x/y.png"}, .instance_offsets = {0, 1, 1}, .instance_ids = {7}};
  if (bytes.size() % 2 == 0) catalog.labels.task_code = SLUICE_DETECTION;
  const Fingerprints fingerprints{{"train", {.samples = {{1, 2, 3}, {1, 2, 3}}}}};
  carry_over(read_edits_file(as_file(bytes), catalog),
             {.catalog = catalog,
              .keys = [&] { return SampleKeys(catalog, fingerprints, {}); },
              .label = [](const std::string& /*split*/, int64_t /*index*/) { return "a"; }});
}

/// The first line is a --set, and the rest is the file.
void read_config(std::string_view bytes) {
  const std::string_view assignment = bytes.substr(0, bytes.find('\n'));
  if (bytes.find("plugin_path") != std::string_view::npos) return;  // it would load whatever libraries it names
  load_config({as_file(bytes.substr(assignment.size())), {{Override::Kind::set, std::string(assignment)}}, {}});
}

void describe_yolo(std::string_view bytes) { yolo::Description(as_file(bytes)).for_copy({{"train", {"images"}}}); }

/// `mark` is how the format begins, which keeps the fuzzer from wandering off to another.
void decode_as(std::string_view mark, std::string_view bytes) {
  if (!bytes.starts_with(mark)) return;
  images::is_deep(as_file(bytes));
  images::decode(bytes);
}

}  // namespace

Parsers parsers_of_data() {
  return {
      {"bmp", [](std::string_view bytes) { decode_as("BM", bytes); }},
      {"coco",
       [](std::string_view bytes) {
         change_coco(bytes);
         draw_coco(bytes);
       }},
      {"config", read_config},
      {"conll", read_conll},
      {"csv", [](std::string_view bytes) { read_table(as_file(bytes)); }},
      {"edits", read_edits},
      {"exif", [](std::string_view bytes) { images::exif_orientation(images::jpeg_exif(bytes)); }},
      {"idx", [](std::string_view bytes) { idx::read(as_file(bytes)); }},
      {"jsonl", [](std::string_view bytes) { read_table(as_file(bytes, "input.jsonl")); }},
      {"lzf",
       [](std::string_view bytes) {
         h5::unpack_lzf({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, 1 << 20);
       }},
      // Libraries parse these, but Sluice walks their chunks and converts their pixels.
      {"photo", [](std::string_view bytes) { decode_as("", bytes); }},
      {"pnm", [](std::string_view bytes) { decode_as("P", bytes); }},
      {"safetensors", [](std::string_view bytes) { read_safetensors(as_file(bytes)); }},
      {"tar", [](std::string_view bytes) { webdataset::Index::of(webdataset::File(as_file(bytes)), {}); }},
      {"voc", change_voc},
      {"yolo", [](std::string_view bytes) { yolo::parse_labels(bytes, 3, bytes.size() % 2 == 0); }},
      {"yolo_description", describe_yolo},
  };
}

}  // namespace sluice::fuzz
