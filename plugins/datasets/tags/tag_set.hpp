// From the tags that a file has to the dataset's classes.
#pragma once

#include "labels/spellings.hpp"
#include "sentences.hpp"

namespace tags {

struct TagSet {
  /// `named` are the classes that the user has given, if any, for which tags that are numbers stand.
  TagSet(const Sentences& sentences, const std::vector<std::string>& named, sluice::Spellings spellings);

  /// How the file spells a class.
  std::string spelling_of(const std::string& name) const;

  std::vector<std::string> classes;
  std::vector<int64_t> of_tags;  ///< for each of the file's, its class or SLUICE_NO_LABEL
  bool is_numbered = false;      ///< the file has the classes' numbers
};

}  // namespace tags
