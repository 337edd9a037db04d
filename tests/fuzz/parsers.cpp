// libFuzzer's entry point for the parser that SLUICE_PARSER names. Any failure but BadInput is a finding.
#include <fstream>

#include "config/config.hpp"
#include "datasets/coco/annotations.hpp"
#include "datasets/coco/masks.hpp"
#include "datasets/hdf5/lzf.hpp"
#include "datasets/idx/idx_file.hpp"
#include "datasets/voc/annotation.hpp"
#include "datasets/yolo/label_file.hpp"
#include "files/safetensors.hpp"
#include "files/scratch.hpp"
#include "plugins/host_table.hpp"
#include "run/edits.hpp"
#include "tables/class_sets.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

std::string as_file(std::string_view bytes, const char* name = "input") {
  static const ScratchFolder scratch;
  std::ofstream(scratch.path() / name, std::ios::binary) << bytes;
  return scratch.path() / name;
}

void draw_coco(std::string_view bytes) {
  constexpr images::Size size{7, 9};
  std::vector<uint8_t> mask(size.height * size.width);
  for (const coco::Annotation& annotation : coco::parse_annotations(std::string(bytes)).annotations) {
    for (const std::vector<double>& polygon : annotation.polygons) coco::draw_polygon(polygon, size, mask.data());
    coco::draw_runs(annotation.runs, size, mask.data());
  }
  coco::parse_annotations(std::string(bytes), coco::Shapes::boxes);
}

void change_voc(std::string_view bytes) {
  const Cleaning::Box box{"a", std::array<double, 4>{1, 2, 3, 4}};
  voc::Changes changes{.added = {box}};
  if (!voc::parse_annotation(std::string(bytes)).objects.empty()) changes.changed[0] = box;
  voc::with_changes(std::string(bytes), changes);
}

void read_table(const std::string& path) {
  tables::Sheet sheet({.path = path, .label = "label", .known_column = "label"});
  sheet.parse({});
  if (!sheet.find("label").empty()) tables::ListedLabels(sheet, sheet.spelt_labels(), "|").by_name();
}

void read_edits(std::string_view bytes) {
  Catalog catalog{.labels = {SLUICE_CLASSIFICATION, {"a", "=b"}}};
  catalog.splits["train"] = {.count = 2, .ids = {"1", "x/y.png"}, .instance_offsets = {0, 1, 1}, .instance_ids = {7}};
  if (bytes.size() % 2 == 0) catalog.labels.task_code = SLUICE_DETECTION;
  read_edits_file(as_file(bytes), catalog);
}

/// The first line is a --set, and the rest is the file.
void read_config(std::string_view bytes) {
  const std::string_view assignment = bytes.substr(0, bytes.find('\n'));
  if (bytes.find("plugin_path") != std::string_view::npos) return;  // it would load whatever libraries it names
  load_config({as_file(bytes.substr(assignment.size())), {{Override::Kind::set, std::string(assignment)}}, {}});
}

const std::map<std::string, void (*)(std::string_view)> parsers{
    {"coco", draw_coco},
    {"config", read_config},
    {"csv", [](std::string_view bytes) { read_table(as_file(bytes)); }},
    {"edits", read_edits},
    {"exif", [](std::string_view bytes) { images::exif_orientation(images::jpeg_exif(bytes)); }},
    {"idx", [](std::string_view bytes) { idx::read(as_file(bytes)); }},
    {"jsonl", [](std::string_view bytes) { read_table(as_file(bytes, "input.jsonl")); }},
    {"lzf",
     [](std::string_view bytes) {
       h5::unpack_lzf({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, 1 << 20);
     }},
    {"safetensors", [](std::string_view bytes) { read_safetensors(as_file(bytes)); }},
    {"voc", change_voc},
    {"yolo", [](std::string_view bytes) { yolo::parse_labels(bytes, 3, bytes.size() % 2 == 0); }},
};

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto parse = [] {
    sluice::install_host_table();
    sluice::silence_notes();
    return sluice::parsers.at(std::getenv("SLUICE_PARSER"));
  }();
  try {
    parse({data, size});
  } catch (const sluice::BadInput&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
