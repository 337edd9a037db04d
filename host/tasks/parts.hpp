// The parts of a sample, such as boxes or words. Rows, edits and the ABI call each an instance. The rest of the host
// lists, edits and shows them by this description alone.
#pragma once

#include "tasks/curation.hpp"

namespace sluice {

/// An edit of a sample or a part that is named elsewhere, as a person would type it.
struct Repair {
  std::string action;
  std::string value;
};

struct Parts {
  /// One way in which a part can be wrong.
  struct Issue {
    const char* name;  ///< in the column "issue"
    const char* badge;
    const char* after_count;  ///< as in "3 badly placed"
    std::string_view action;  ///< that mends it

    /// From a suspect's columns "suggested" and `place_column`.
    Repair repair(const std::string& suggested, const std::string& place) const {
      if (action == "add") return {"add", text(suggested, ' ', place)};
      return {std::string(action), action == "relabel" ? suggested : action == "move" ? place : ""};
    }
  };

  const char* name = "instance";
  const char* plural = "instances";
  const char* wholes = "samples";    ///< what they are parts of
  const char* signal = "instances";  ///< that records their rows
  /// Each has a verdict and a history of its own, and can be relabelled. A sample's verdict follows from theirs.
  /// Otherwise they can only be kept and discarded.
  bool are_judged = false;
  /// Otherwise they are too many: the page shows them only on their sample's card, and they take no edits.
  bool have_cards = true;
  /// The first field that the dataset shows has them, with a space between each two. Cards and copies go by that text.
  bool are_words = false;
  /// Without any, the suggested class is what mends a part.
  std::vector<Issue> issues{};

  // Only for parts that can be moved, added and proposed. A proposal is a suspect with a place and no instance.

  const char* place_column = nullptr;  ///< the ranking's detail that has the suggested place
  /// Takes a place off the end of a typed value, which begins with a class or else must hold nothing more.
  Place (*take_place)(std::string_view& value, bool follows_class) = nullptr;
  std::string (*spell_place)(const Place& place) = nullptr;

  bool have_places() const { return place_column != nullptr; }
  const Issue* find_issue(std::string_view wanted) const {
    const auto found = std::ranges::find(issues, wanted, &Issue::name);
    return found != issues.end() ? &*found : nullptr;
  }
};

}  // namespace sluice
