#include <sstream>

#include "annotation.hpp"
#include "boxes/uploads.hpp"
#include "copying/edited_text.hpp"
#include "images/extensions.hpp"
#include "layout.hpp"
#include "proposal.hpp"
#include "whole_copy.hpp"

namespace {

using namespace sluice;
using voc::name_of;
namespace fs = std::filesystem;

class Voc : public boxes::PhotoSet {
 public:
  static std::string propose(std::string_view request) { return voc::propose(request); }

  explicit Voc(const Context& context)
      : PhotoSet(context, Unit::pixels),
        path_(context.string("path")),
        layout_(voc::Layout::of(path_, context.has("split") ? context.string("split") : "")),
        encoding_(context.has("encoding") ? context.string("encoding") : ""),
        with_difficult_(context.flag("difficult")) {
    if (images::is_photo_file(layout_.root) || layout_.files().empty()) {
      if (context.run().predicting == 0)
        throw BadInput(layout_.annotations, ": has no XML files; name the folder with Annotations and JPEGImages");
      adopt_without_labels(layout_.root);
      return;
    }
    std::map<std::string, Entry> entries = pair_files();
    // New data to predict on inherits the training set's "split", but need not have lists.
    if (context.has("split") && !layout_.is_one_split) {
      const std::string split = context.string("split");
      if (const fs::path folder = layout_.subfolder(split); !folder.empty() && !fs::exists(layout_.list(split))) {
        std::erase_if(entries, [&](const auto& entry) { return *fs::path(entry.first).begin() != folder.filename(); });
      } else if (context.run().predicting == 0 || fs::exists(layout_.lists())) {
        keep_listed(entries, split);
      }
    }
    classes = context.strings("classes");
    adopt(list_photos(entries), layout_.root);
  }

  void write_copy(const Cleaning& cleaning) const {
    const auto in_copy = [&](const fs::path& file) { return cleaning.folder / file.lexically_relative(path_); };
    std::set<std::string> names;
    for (int64_t index = 0; index < count; ++index) {
      if (cleaning.discarded.contains(index)) continue;
      const boxes::Photo& photo = photos()[index];
      names.insert(name_of(photo.labels_file, layout_.annotations));
      copying::copy_sample(photo.file, in_copy(photo.file));
      if (has_changes(cleaning, index)) {
        write_annotation(cleaning, index, in_copy(photo.labels_file));
      } else if (fs::exists(photo.labels_file)) {
        copying::copy_sample(photo.labels_file, in_copy(photo.labels_file));
      }
    }
    if (!list_.empty()) {
      std::string staying;
      for (const std::string& name : names) staying += name + '\n';
      fs::create_directories(in_copy(list_).parent_path());
      copying::write_bytes(in_copy(list_), staying);
    }
    cleaning.name_path("path", "");
  }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<voc::EditedSplit> edited;
    for (const SplitCopy& split : splits) {
      const Voc& set = split.as<Voc>();
      const Cleaning& cleaning = split.cleaning;
      voc::EditedSplit& added =
          edited.emplace_back(voc::EditedSplit{set.path_, set.layout_, set.list_, set.encoding_, &cleaning});
      for (int64_t index = 0; index < set.count; ++index) {
        const boxes::Photo& photo = set.photos()[index];
        added.samples.push_back({photo.file, photo.labels_file, cleaning.discarded.contains(index)});
        if (!set.has_changes(cleaning, index)) continue;
        added.samples.back().write = [&set, &cleaning, index](const fs::path& copy) {
          set.write_annotation(cleaning, index, copy);
        };
      }
    }
    voc::write_whole_copy(edited);
  }

 private:
  struct Entry {
    fs::path photo;
    fs::path file;
    voc::Annotation annotation;
    std::string fault;
  };

  /// By name. Tools rename photos more often than they mend <filename>, so that only comes second.
  std::map<std::string, Entry> pair_files() const {
    const std::vector<fs::path> files = layout_.files();
    std::set<fs::path> folders{""};
    for (const fs::path& file : files) folders.insert(file.lexically_relative(layout_.annotations).parent_path());
    std::map<std::string, std::vector<fs::path>> photos;
    for (const fs::path& photo : images::photos_in(layout_.photos)) {
      const std::string name = name_of(photo, layout_.photos);
      if (folders.contains(fs::path(name).parent_path())) photos[name].push_back(photo);
    }
    std::map<std::string, Entry> entries;
    std::set<std::string> annotated;
    for (const fs::path& file : files) annotated.insert(name_of(file, layout_.annotations));
    std::set<std::string> paired;
    for (const fs::path& file : files) {
      const std::string name = name_of(file, layout_.annotations);
      Entry& entry = entries[name] = {.file = file};
      try {
        entry.annotation = voc::parse_annotation(read_text_file(file, voc::max_file_bytes, encoding_));
      } catch (const BadInput& error) {
        entry.fault = boxes::fault_in(file, error);
      }
      std::string meant = name;
      for (const std::string& other : {boxes::unescaped(name), boxes::name_before_upload(name)}) {
        if (!photos.contains(meant) && photos.contains(other) && !annotated.contains(other)) meant = other;
      }
      choose_photo(entry, name, photos.contains(meant) ? photos[meant] : std::vector<fs::path>());
      // A file that was copied from another photo's keeps that one's <filename>, also once its own photo has gone.
      if (const std::string taken = name_of(entry.photo, layout_.photos); taken != name && annotated.contains(taken))
        entry.photo = layout_.photos / (name + entry.photo.extension().string());
      paired.insert(name_of(entry.photo, layout_.photos));
    }
    for (const auto& [name, namesakes] : photos) {
      if (!paired.contains(name))
        entries[name] = {.photo = namesakes[0], .file = layout_.annotations / (name + ".xml")};
    }
    return entries;
  }

  void choose_photo(Entry& entry, const fs::path& name, const std::vector<fs::path>& namesakes) const {
    const std::string& stated = entry.annotation.file_name;
    const fs::path last =
        stated.empty() ? name.filename().string() + ".jpg" : stated.substr(stated.find_last_of("/\\") + 1);
    if (namesakes.empty()) {
      const fs::path mirrored = layout_.photos / name.parent_path() / last;
      std::error_code absent;
      entry.photo = fs::exists(mirrored, absent) ? mirrored : layout_.photos / last;
      return;
    }
    const auto named = std::ranges::find(namesakes, last, &fs::path::filename);
    entry.photo = named != namesakes.end() ? *named : namesakes[0];
    if (namesakes.size() > 1 && (stated.empty() || named == namesakes.end()) && entry.fault.empty()) {
      entry.fault = text(entry.file, ": may be for ", namesakes[0].filename(), " or ", namesakes[1].filename(),
                         "; name one as its <filename>, or remove the other");
    }
  }

  void keep_listed(std::map<std::string, Entry>& entries, const std::string& split) {
    list_ = layout_.list(split);
    if (split.find('/') != std::string::npos || !fs::exists(list_)) {
      throw BadInput(list_, R"(: does not exist; name a list there as "split". A folder without lists is one set, )",
                     R"(which needs no "split"; to hold some of it out, set data.val to a share such as 0.2)");
    }
    std::map<std::string, Entry> listed;
    std::istringstream lines(read_text_file(list_, SIZE_MAX, encoding_));
    int64_t number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      const std::string name(trimmed(std::string_view(line).substr(0, line.find('\r'))));
      if (name.empty()) continue;
      auto entry = entries.find(name);
      for (const fs::path& other :
           {fs::path(voc::without_mark(name)), fs::path(name).replace_extension(), fs::path(name).stem()}) {
        if (entry == entries.end()) entry = entries.find(other);
      }
      if (entry == entries.end())
        throw BadInput(list_, ", line ", number, ": no photo or XML file is named \"", name,
                       "\"; correct or remove it");
      listed.insert(*entry);
    }
    entries = std::move(listed);
  }

  std::vector<boxes::Photo> list_photos(const std::map<std::string, Entry>& entries) {
    std::set<std::string> names(classes.begin(), classes.end());
    for (const auto& [name, entry] : entries) {
      for (const voc::Object& object : entry.annotation.objects) names.insert(object.name);
    }
    classes.assign(names.begin(), names.end());
    std::vector<boxes::Photo> photos;
    std::map<fs::path, fs::path> files;
    int64_t without_file = 0;
    for (const auto& [name, entry] : entries) {
      if (!files.emplace(entry.photo, entry.file).second)
        throw BadInput(entry.file, ": is for ", entry.photo.filename(), ", and so is ", files[entry.photo],
                       "; remove one");
      boxes::Photo& photo = photos.emplace_back(boxes::Photo{.id = entry.photo.lexically_relative(layout_.photos),
                                                             .file = entry.photo,
                                                             .labels_file = entry.file,
                                                             .stated_size = entry.annotation.size,
                                                             .fault = entry.fault});
      for (const voc::Object& object : entry.annotation.objects) {
        photo.boxes.push_back({text(photo.boxes.size() + 1), object.place, number_of(object.name), object.line,
                               object.is_difficult && !with_difficult_});
      }
      without_file += fs::exists(entry.file) ? 0 : 1;
    }
    if (without_file > 0)
      info(layout_.root, ": ", without_file, " of the ", photos.size(),
           " photos have no XML file, and count as holding nothing");
    return photos;
  }

  void write_annotation(const Cleaning& cleaning, int64_t index, const fs::path& copy) const {
    const boxes::Photo& photo = photos()[index];
    if (!photo.fault.empty()) throw BadInput(photo.fault);
    voc::Changes changes;
    for (size_t place = 0; place < photo.boxes.size(); ++place) {
      const std::pair key(index, instance_of(index, place));
      if (cleaning.discarded_instances.contains(key)) changes.discarded.insert(place);
      if (cleaning.changed_instances.contains(key)) changes.changed[place] = cleaning.changed_instances.at(key);
    }
    if (cleaning.added_instances.contains(index)) changes.added = cleaning.added_instances.at(index);
    fs::create_directories(copy.parent_path());
    if (!fs::exists(photo.labels_file)) {
      copying::write_bytes(
          copy, voc::with_changes(voc::blank_annotation(fs::path(photo.id).filename(), size_of(index)), changes));
      return;
    }
    copying::EditedText file(photo.labels_file, encoding_);
    file.replace(file.contents(), voc::with_changes(std::string(file.contents()), changes));
    file.write(copy);
  }

  fs::path path_;
  voc::Layout layout_;
  std::string encoding_;
  bool with_difficult_;
  fs::path list_;
};

}  // namespace

SLUICE_PLUGIN(
    Voc, .name = "voc", .help = "Photos with boxes in Pascal VOC format: an XML file for each photo",
    .options = images::Reader::options(
        {{"path", SLUICE_VALUE_PATH, nullptr, "The folder with Annotations and JPEGImages, or with both kinds of file"},
         {"split", SLUICE_VALUE_STRING, "null",
          "A list in ImageSets/Main or a subfolder, such as train; by default every photo"},
         {"classes", SLUICE_VALUE_STRINGS, "[]", "Classes besides those in its files, such as the validation set's"},
         {"difficult", SLUICE_VALUE_BOOL, "true", "Whether objects so marked count, or are ignored as crowds are"},
         {"encoding", SLUICE_VALUE_STRING, "null",
          "The files' encoding, by any name that iconv knows; by default what they declare, or UTF-8"},
         images::orientation_option,
         spellings_option}))
