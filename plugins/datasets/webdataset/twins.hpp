// Other members and fields that say what the label says, such as "class_id" beside "class_name".
#pragma once

#include "copy.hpp"

namespace webdataset {

/// What a sample has at one of label_origins, as it is written; empty if it has nothing there.
std::string stored_at(const File& file, const Sample& sample, const std::string& origin);
/// A label that is given in JSON, as it would be written at `origin`.
std::string as_stored(const std::string& label, const std::string& origin);

class Twins {
 public:
  /// Of the label at `origin`. Reads the labels of all shards only if a relabelled sample has any candidates. Warns of
  /// those that cannot follow the edits.
  Twins(const Edits& edits, std::string origin);

  /// By origin, what is written there for a label that is given in JSON.
  std::map<std::string, std::string> values_for(const std::string& label) const;

 private:
  struct Twin {
    std::map<std::string, std::string> stored;  ///< by the label's spelling
    std::map<std::string, std::string> labels;  ///< by its own spelling
    size_t samples = 0;
    bool is_one_to_one = true;
    bool is_same = true;

    void add(const std::string& label, const std::string& value, const std::string& spelt);
    /// Values that never repeat would match any labels.
    bool follows() const { return is_one_to_one && (is_same || samples > stored.size()); }
  };

  void find_candidates(const std::filesystem::path& shard, const ShardEdits& edits);
  void compare(const std::filesystem::path& shard, const Choice& choice);

  std::string origin_;
  std::map<std::string, Twin> twins_;
};

}  // namespace webdataset
