#include "copying/edited_text.hpp"
#include "description.hpp"
#include "folders/entries.hpp"
#include "images/extensions.hpp"
#include "label_file.hpp"
#include "proposal.hpp"
#include "whole_copy.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

bool is_below(const fs::path& path, const fs::path& folder) {
  return !copying::leads_outside(path.lexically_relative(folder));
}

class Yolo : public boxes::PhotoSet {
 public:
  static std::string propose(std::string_view request) { return yolo::propose(request); }

  explicit Yolo(const Context& context)
      : PhotoSet(context, Unit::fractions),
        split_(context.string("split")),
        encoding_(context.has("encoding") ? context.string("encoding") : "") {
    const fs::path path = context.string("path");
    file_ = yolo::description_at(path, split_, encoding_);
    if (file_.empty() && !fs::is_directory(path)) file_ = path;
    if (file_.empty() || images::is_photo_file(path)) {
      adopt_without_labels(path);
      return;
    }
    const yolo::Description description(file_, encoding_);
    // New data to predict on inherits the training set's "split", but may have just one of another name.
    if (context.run().predicting != 0 && description.splits.size() == 1) split_ = description.splits.begin()->first;
    for (int64_t number = 0; number < std::ssize(description.names); ++number) {
      if (description.gaps.contains(number)) continue;
      numbers_.push_back(number);
      classes.push_back(description.names[number]);
    }
    adopt(list_photos(description), file_);
  }

  void write_copy(const Cleaning& cleaning) const {
    const yolo::Description description(file_, encoding_);
    require_outside(cleaning.folder, description);
    const auto in_copy = [&](const fs::path& file) { return cleaning.folder / file.lexically_relative(base_); };
    std::string list;
    const std::map<fs::path, std::string> changed = changed_labels(cleaning, description);
    std::set<fs::path> label_files;
    for (int64_t index = 0; index < count; ++index) {
      if (cleaning.discarded.contains(index)) continue;
      const boxes::Photo& photo = photos()[index];
      copying::copy_sample(photo.file, in_copy(photo.file));
      list += text("./", photo.id, '\n');
      if (!label_files.insert(photo.labels_file).second) continue;
      // The copy's YAML file leads only to where Ultralytics looks.
      const fs::path copy = in_copy(description.has_own_label_folder() ? fs::path(photo.file).replace_extension(".txt")
                                                                       : fs::path(photo.labels_file));
      if (const auto contents = changed.find(photo.labels_file); contents != changed.end()) {
        fs::create_directories(copy.parent_path());
        copying::write_bytes(copy, contents->second);
      } else if (fs::exists(photo.labels_file)) {
        copying::copy_sample(photo.labels_file, copy);
      }
    }
    yolo::Description::Entries all;
    for (const auto& [key, written] : description.splits) {
      std::vector<fs::path> sources;
      if (guard([&] { sources = description.sources_of(key); }) == SLUICE_OK)
        all[key] = {sources.begin(), sources.end()};
    }
    const std::vector<std::string> keys = description.keys_of(split_);
    for (const std::string& key : keys) all[key].clear();
    std::vector<std::string>& entries = all[keys[0]];
    const std::vector<fs::path> sources = description.sources_of(split_);
    if (std::ranges::all_of(
            sources, [&](const fs::path& source) { return fs::is_directory(source) && fs::exists(in_copy(source)); })) {
      for (const fs::path& source : sources) entries.push_back(source.lexically_relative(base_));
    } else {
      // A photo may be named as the split is.
      std::string name = keys[0];
      while (label_files.contains(base_ / (name + ".txt"))) name += "_photos";
      copying::write_bytes(fs::path(cleaning.folder) / entries.emplace_back(name + ".txt"), list);
    }
    const fs::path name = yolo::is_class_list(file_) ? "data.yaml" : file_.filename();
    if (yolo::is_class_list(file_) && is_below(file_, base_)) copying::copy_sample(file_, in_copy(file_));
    copying::write_bytes(cleaning.folder / name, description.for_copy(all));
    cleaning.name_path("path", name);
  }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<yolo::EditedSplit> edited;
    for (const SplitCopy& split : splits) {
      const Yolo& set = split.as<Yolo>();
      yolo::EditedSplit& added = edited.emplace_back(
          yolo::EditedSplit{yolo::Description(set.file_, set.encoding_), set.split_, &split.cleaning});
      for (const int64_t index : split.cleaning.discarded) added.discarded.insert(set.photos()[index].file);
      added.labels = set.changed_labels(split.cleaning, added.description);
    }
    yolo::write_whole_copy(edited);
  }

 private:
  /// A split's folders are searched to any depth, so the copy would become a part of it.
  static void require_outside(const fs::path& copy, const yolo::Description& description) {
    for (const auto& [split, entries] : description.splits) {
      std::vector<fs::path> sources;
      guard([&] { sources = description.sources_of(split); });  // another split need not be there
      for (const fs::path& source : sources) {
        if (is_below(fs::canonical(copy), fs::canonical(source)))
          throw BadInput("the copy would lie within ", source, ", which is never touched; name a folder outside it");
      }
    }
  }

  std::vector<boxes::Photo> list_photos(const yolo::Description& description) {
    std::vector<boxes::Photo> photos;
    std::set<fs::path> label_files;
    base_ = description.root;
    int64_t without_file = 0;
    const std::vector<fs::path> files = description.photos_of(split_);
    if (std::ranges::none_of(files, images::is_photo_file)) {
      throw BadInput(files.empty() ? description.sources_of(split_)[0] : files[0].parent_path(),
                     ": has none of the dataset's photos; export it with its images, or put them there");
    }
    const std::vector<fs::path> own_labels = description.label_files_of(files);
    for (const fs::path& file : files) {
      boxes::Photo& photo = photos.emplace_back(boxes::Photo{.file = file, .labels_file = own_labels[photos.size()]});
      while (base_.has_relative_path() && !(is_below(file, base_) && is_below(photo.labels_file, base_)))
        base_ = base_.parent_path();
      label_files.insert(photo.labels_file);
      if (!fs::exists(photo.labels_file)) {
        ++without_file;
        continue;
      }
      try {
        const std::string contents = read_text_file(photo.labels_file, yolo::max_label_bytes, encoding_);
        photo.boxes = boxes_in(contents, description);
      } catch (const BadInput& error) {
        photo.fault = boxes::fault_in(photo.labels_file, error);
      }
    }
    for (boxes::Photo& photo : photos) photo.id = fs::path(photo.file).lexically_relative(base_);
    if (const fs::path turned = files[0].parent_path().parent_path() / "labelTxt";
        without_file == std::ssize(files) && fs::exists(turned))
      objection_ = text(turned, ": has turned boxes in DOTA's format, which is not read; export them as YOLOv8 OBB");
    if (without_file > 0)
      info(file_, ": ", without_file, " of the ", photos.size(), " photos in \"", split_,
           "\" have no label file, and count as holding nothing");
    if (std::ranges::all_of(description.sources_of(split_),
                            [](const fs::path& source) { return fs::is_directory(source); }))
      account_for_unused_labels(label_files, without_file);
    return photos;
  }

  std::vector<boxes::Box> boxes_in(std::string_view contents, const yolo::Description& description) const {
    std::vector<boxes::Box> all =
        yolo::parse_labels(contents, std::ssize(description.names), description.has_keypoints);
    for (boxes::Box& box : all) {
      if (description.gaps.contains(box.label))
        throw BadInput("line ", box.line, ": no class has the id ", box.label, " in notes.json; correct one of them");
      box.label = std::ranges::lower_bound(numbers_, box.label) - numbers_.begin();
    }
    return all;
  }

  /// A few are left over from photos that have gone. Where they are the most, the names do not match.
  void account_for_unused_labels(const std::set<fs::path>& used, int64_t photos_without_file) {
    std::set<fs::path> folders;
    for (const fs::path& file : used) folders.insert(file.parent_path());
    std::vector<fs::path> left;
    for (const fs::path& folder : folders) {
      if (fs::is_directory(folder)) std::ranges::copy(files_in(folder, {".txt"}), std::back_inserter(left));
    }
    std::erase_if(left, [&](const fs::path& file) { return used.contains(file) || yolo::is_class_list(file); });
    if (left.empty()) return;
    const std::string unused =
        text(left[0], left.size() > 1 ? text(" and ", left.size() - 1, " more") : "", ": no photo has that name");
    if (std::min(std::ssize(left), photos_without_file) > std::ssize(used) - photos_without_file) {
      objection_ = text(unused, ", while most photos have no label file; name each file as its photo is");
    } else {
      warn(unused, ", so it is not used");
    }
  }

  /// The new contents of each label file that changes.
  std::map<fs::path, std::string> changed_labels(const Cleaning& cleaning, const yolo::Description& description) const {
    std::map<fs::path, std::string> changed;
    std::map<std::string_view, int64_t> photo_by_labels;
    for (int64_t index = 0; index < count; ++index) {
      if (cleaning.discarded.contains(index)) continue;
      const boxes::Photo& photo = photos()[index];
      const int64_t first = photo_by_labels.try_emplace(photo.labels_file, index).first->second;
      if (!has_changes(cleaning, index) && !has_changes(cleaning, first)) continue;
      if (first != index) {  // as with a.jpg and a.png
        throw BadInput(photo.labels_file, ": holds the labels of both ", photos()[first].id, " and ", photo.id,
                       ", so it cannot have the edits of one; discard the other photo");
      }
      changed[photo.labels_file] = edited_labels(cleaning, index, description);
    }
    return changed;
  }

  std::string edited_labels(const Cleaning& cleaning, int64_t index, const yolo::Description& description) const {
    const boxes::Photo& photo = photos()[index];
    const images::Size size = size_of(index);
    const auto in_fractions = [&](const std::array<double, 4>& corners) {
      const Motion to_fractions =
          Motion::scale(1 / static_cast<double>(size.width), 1 / static_cast<double>(size.height));
      const Rect place = to_fractions(Rect::at(corners.data())).within({0, 0, 1, 1});
      if (place.width() <= 0 || place.height() <= 0)
        throw BadInput(photo.file, ": an edit puts a box outside it; move that box again, or discard it");
      return place;
    };
    const std::string contents =
        fs::exists(photo.labels_file) ? read_text_file(photo.labels_file, SIZE_MAX, encoding_) : "";
    const char* line_end = contents.find("\r\n") != std::string::npos ? "\r\n" : "\n";
    std::string out;
    int64_t number = 0;
    bool has_polygons = false;
    for (const std::string_view line : yolo::lines_of(contents)) {
      const std::pair key(index, ++number);
      const std::vector<std::string_view> words = yolo::words_of(line);
      has_polygons |=
          words.size() > 5 && !words[0].starts_with('#') && yolo::is_polygon(words, description.has_keypoints);
      if (cleaning.discarded_instances.contains(key)) continue;
      const auto change = cleaning.changed_instances.find(key);
      if (change == cleaning.changed_instances.end()) {
        out += text(line, line_end);
        continue;
      }
      const auto& [label, place] = change->second;
      out += text(label ? text(numbers_.at(written_number_of(*label))) : std::string(words.at(0)),
                  place ? yolo::moved_row(line, in_fractions(*place), description.has_keypoints)
                        : std::string(words.at(0).end(), line.end()),
                  line_end);
    }
    if (const auto added = cleaning.added_instances.find(index); added != cleaning.added_instances.end()) {
      for (const auto& [label, place] : added->second) {
        if (!label || !place) continue;
        out += text(numbers_.at(written_number_of(*label)),
                    yolo::new_row(in_fractions(*place), has_polygons, description.keypoint_numbers), line_end);
      }
    }
    return out;
  }

  std::string split_;
  std::string encoding_;
  fs::path file_;
  std::vector<int64_t> numbers_;  ///< those that the rows have for the classes, before any spellings are merged
  fs::path base_;  ///< the root, or the nearest folder above it that holds every file; ids are relative to it
};

}  // namespace

SLUICE_PLUGIN(
    Yolo, .name = "yolo", .help = "Photos with boxes in YOLO format: a YAML file, and a text file for each photo",
    .options = images::Reader::options(
        {{"path", SLUICE_VALUE_PATH, nullptr, "The YAML file, or a folder with that or with a list of classes"},
         {"split", SLUICE_VALUE_STRING, R"("train")", "Which of its sets to read", 0, 0, "train|val|test"},
         {"encoding", SLUICE_VALUE_STRING, "null", "The text files' encoding, by any name that iconv knows"},
         spellings_option}))
