#include "whole_copy.hpp"

#include "copying/edited_text.hpp"
#include "copying/mirror.hpp"
#include "label_file.hpp"

namespace yolo {

using namespace sluice;

namespace {

/// A folder, a list or a photo that a split names. Several splits may name the same.
struct Source {
  const Description* description;
  std::vector<fs::path> photos;
  std::vector<fs::path> labels;  ///< one for each photo
  std::set<fs::path> discarded;
};

class WholeCopy {
 public:
  explicit WholeCopy(const std::vector<EditedSplit>& splits) : splits_(splits) {
    for (const EditedSplit& split : splits) {
      if (descriptions_.emplace(split.description.file(), &split.description).second) add_sources(split.description);
      for (const fs::path& source : split.description.sources_of(split.split))
        sources_.at(source).discarded.insert(split.discarded.begin(), split.discarded.end());
    }
  }

  void write() const {
    copying::Mirror mirror(splits_[0].cleaning->folder, originals());
    leave_out_discarded(mirror);
    write_labels(mirror);
    std::map<fs::path, fs::path> places;
    for (const auto& [file, description] : descriptions_) places[file] = write_description(*description, mirror);
    for (const EditedSplit& split : splits_) split.cleaning->name_path("path", places.at(split.description.file()));
    for (const auto& [path, source] : sources_) {
      if (is_list(path)) write_list(path, source, mirror);
    }
    for (const auto& [path, source] : sources_) keep_files(path, source, mirror);
    mirror.keep_papers();
  }

 private:
  static bool is_list(const fs::path& source) { return !fs::is_directory(source) && !images::is_photo_file(source); }

  void add_sources(const Description& description) {
    for (const auto& [key, entries] : description.splits) {
      std::vector<fs::path> paths;
      if (guard([&] { paths = description.sources_of(key); }) != SLUICE_OK)
        info(description.file(), ": its \"", key, "\" is not there, so the copy lacks it too");
      for (const fs::path& path : paths) {
        if (sources_.contains(path)) continue;
        const std::vector<fs::path> photos = description.photos_in(path);
        sources_[path] = {&description, photos, description.label_files_of(photos), {}};
      }
    }
  }

  /// A YAML file that is kept away from its data comes to lie at the top of the copy.
  std::vector<fs::path> originals() const {
    std::vector<fs::path> all;
    for (const auto& [path, source] : sources_) {
      all.push_back(path);
      if (copying::lies_within(path, source.description->root)) all.push_back(source.description->root);
      for (size_t i = 0; i < source.photos.size(); ++i) {
        if (fs::exists(source.photos[i])) all.insert(all.end(), {source.photos[i], source.labels[i]});
      }
    }
    for (const auto& [file, description] : descriptions_) {
      if (is_class_list(file) || descriptions_.size() > 1 ||
          copying::lies_within(description->root, file.parent_path()))
        all.push_back(file);
    }
    return all;
  }

  /// A photo that is taken off one list stays for the other splits that have it. In a folder it cannot.
  void leave_out_discarded(copying::Mirror& mirror) const {
    std::set<fs::path> needed;
    std::set<fs::path> gone;
    for (const auto& [path, source] : sources_) {
      for (const fs::path& photo : source.photos) {
        if (!source.discarded.contains(photo)) {
          needed.insert(photo);
        } else if (!is_list(path)) {
          gone.insert(photo);
        }
      }
    }
    const auto stays = [&](const fs::path& photo) { return needed.contains(photo) && !gone.contains(photo); };
    std::map<fs::path, bool> is_needed;  // "a.jpg" and "a.png" have one label file
    for (const auto& [path, source] : sources_) {
      for (size_t i = 0; i < source.photos.size(); ++i) {
        is_needed[source.photos[i]] = stays(source.photos[i]);
        is_needed[source.labels[i]] |= stays(source.photos[i]);
      }
    }
    for (const auto& [file, is] : is_needed) {
      if (!is) mirror.leave_out(file);
    }
  }

  void write_labels(const copying::Mirror& mirror) const {
    std::map<fs::path, std::string_view> written;
    for (const EditedSplit& split : splits_) {
      for (const auto& [file, contents] : split.labels) {
        if (written.emplace(file, contents).first->second != contents) {
          throw BadInput(file, ": is read for both training and validation, whose edits of it differ; restore its ",
                         "photo in one of them with sluice curate");
        }
        if (!mirror.leaves_out(file)) copying::write_bytes(mirror.copy_of(file), contents);
      }
    }
  }

  /// Returns its place in the copy. It stays as it is if its paths lead to the same files there.
  static fs::path write_description(const Description& description, const copying::Mirror& mirror) {
    const fs::path& file = description.file();
    const bool is_mirrored = copying::lies_within(file, mirror.root());
    const fs::path stand_in = is_mirrored ? file : mirror.root() / file.filename();
    bool fits = is_mirrored && description.is_root_relative;
    Description::Entries entries;
    std::set<fs::path> folders{file.parent_path(), description.root};
    for (const auto& [key, written] : description.splits) {
      std::vector<fs::path> sources;
      if (guard([&] { sources = description.sources_of(key); }) != SLUICE_OK) continue;
      for (size_t i = 0; i < sources.size(); ++i) {
        entries[key].push_back(sources[i].lexically_relative(stand_in.parent_path()));
        const fs::path relative = sources[i].lexically_relative(description.root);
        folders.insert({sources[i].parent_path(), sources[i].parent_path().parent_path()});
        fits &= copying::plain(written[i]) == copying::plain(relative) || written[i] == "../" + relative.string();
      }
    }
    if (fits || is_class_list(file)) {
      mirror.keep(file);
    } else {
      copying::write_bytes(mirror.copy_of(stand_in), description.for_copy(entries));
    }
    for (const fs::path& folder : folders) {
      if (!copying::lies_within(folder, mirror.root())) continue;
      for (const fs::path& other : entries_of(folder, [](const fs::path& each) {
             return is_class_list(each) || each.filename() == "notes.json" || each.extension() == ".data";
           }))
        mirror.keep(other);
    }
    return mirror.place_of(stand_in);
  }

  /// Only a line that names its photo by an absolute path has to change.
  static void write_list(const fs::path& list, const Source& source, const copying::Mirror& mirror) {
    copying::EditedText edited(list, source.description->encoding());
    const std::vector<std::string_view> lines = lines_of(edited.contents());
    auto next = source.photos.begin();
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string_view line = trimmed(lines[i]);
      if (line.empty()) continue;
      const fs::path& photo = *next++;
      if (source.discarded.contains(photo) || mirror.leaves_out(photo)) {
        edited.replace({lines[i].begin(), i + 1 < lines.size() ? lines[i + 1].begin() : edited.contents().end()}, "");
      } else if (is_absolute_somewhere(line) && fs::exists(photo)) {
        edited.replace(line, "./" + photo.lexically_relative(list.parent_path()).string());
      }
    }
    edited.write(mirror.copy_of(list));
  }

  static void keep_files(const fs::path& path, const Source& source, const copying::Mirror& mirror) {
    mirror.keep(path);
    std::set<fs::path> label_folders;
    for (size_t i = 0; i < source.photos.size(); ++i) {
      if (!fs::exists(source.photos[i])) continue;
      mirror.keep(source.photos[i]);
      mirror.keep(source.labels[i]);
      label_folders.insert(source.labels[i].parent_path());
    }
    for (const fs::path& folder : label_folders) {
      if (const fs::path list = class_list_in(folder); !list.empty()) mirror.keep(list);
      if (!fs::is_directory(path) || !fs::is_directory(folder)) continue;
      for (const fs::path& file : files_in(folder, {".txt"})) mirror.keep(file);  // also those of no photo
    }
  }

  const std::vector<EditedSplit>& splits_;
  std::map<fs::path, const Description*> descriptions_;
  std::map<fs::path, Source> sources_;
};

}  // namespace

void write_whole_copy(const std::vector<EditedSplit>& splits) { WholeCopy(splits).write(); }

}  // namespace yolo
