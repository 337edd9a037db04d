// Data of a kind that Sluice has no task for, so that `sluice audit` can say just that.
#pragma once

#include <filesystem>
#include <map>
#include <sluice/text_file.hpp>

namespace audit {

/// Such as "sound" for "a.wav", or "".
inline std::string other_kind_of(const std::filesystem::path& file) {
  static const std::map<std::string, std::string> kinds{
      {"sound", ".wav .wave .mp3 .flac .ogg .oga .opus .m4a .aac .wma .aif .aiff .au .sph .amr .mid .midi "},
      {"video", ".mp4 .m4v .avi .mov .mkv .webm .wmv .mpg .mpeg .flv .3gp "},
      {"documents", ".pdf .doc .docx .odt .rtf .ppt .pptx .epub "},
      {"point clouds or meshes", ".ply .pcd .las .laz .obj .off .stl .glb .gltf "},
      {"recordings of signals", ".edf .bdf .hea .fif .mseed "}};
  const std::string extension = sluice::lower_case(file.extension().string()) + ' ';
  for (const auto& [kind, extensions] : kinds) {
    if (extension.size() > 2 && extensions.find(extension) != std::string::npos) return kind;
  }
  return "";
}

inline std::string no_task_for(const std::string& kind) {
  return sluice::text(
      kind, ", which Sluice has no task for; it audits photos, texts, chats, tagged words and tables of values");
}

/// Refuses such a file, or a folder in which at least half of the first thousand files are of one such kind.
inline void refuse_other_kinds(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  constexpr int64_t most_files = 1000;
  std::error_code failure;
  if (!fs::is_directory(path, failure)) {
    if (other_kind_of(path).empty()) return;
    throw sluice::BadInput(path, ": holds ", no_task_for(other_kind_of(path)));
  }
  std::map<std::string, int64_t> counts;
  int64_t files = 0;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, failure);
  for (; !failure && entry != fs::end(entry) && files < most_files; entry.increment(failure)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code broken; !entry->is_directory(broken)) {
      ++files;
      ++counts[other_kind_of(entry->path())];
    }
  }
  for (const auto& [kind, count] : counts) {
    // A paper or two may lie beside a table.
    if (!kind.empty() && count > 3 && 2 * count >= files) throw sluice::BadInput(path, ": holds ", no_task_for(kind));
  }
}

}  // namespace audit
