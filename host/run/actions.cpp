#include "run/actions.hpp"

#include <sluice/text_file.hpp>

#include "files/csv_writer.hpp"
#include "files/typed_text.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

class Actions : EditSubject {
 public:
  Actions(const EditSubject& subject, const std::string& value) : EditSubject(subject), value_(value) {}

  std::string keep() const {
    curation.kept[{sample, instance}] = step;
    if (!instance) curation.discarded.erase(sample);
    if (instance && curation.discarded_instances.erase(key()) > 0) note_new_target();
    return "";
  }

  std::string discard() const {
    curation.kept.erase({sample, instance});
    if (!instance) curation.discarded.insert(sample);
    if (instance && curation.discarded_instances.insert(key()).second) note_new_target();
    return "";
  }

  /// Of a whole sample, it takes in all of its parts.
  std::string restore() const {
    const std::pair first(sample, instance.value_or(INT64_MIN));
    const std::pair last(sample, instance.value_or(INT64_MAX));
    const auto of_parts = [&](auto& all) {
      return std::ranges::subrange(all.lower_bound(first), all.upper_bound(last));
    };
    for (auto& [part, edit] : of_parts(curation.parts)) {
      if (edit.is_empty()) continue;
      edit = {.since = first_new_step};
      note_new_target();
    }
    const auto gone = of_parts(curation.discarded_instances);
    if (!gone.empty()) note_new_target();
    curation.discarded_instances.erase(gone.begin(), gone.end());
    curation.kept.erase(curation.kept.lower_bound({sample, instance}),
                        curation.kept.upper_bound({sample, last.second}));
    if (instance) return "";
    curation.dismissed.erase(sample);
    curation.discarded.erase(sample);
    curation.weights.erase(sample);
    if (curation.labels.erase(sample) > 0) note_new_target();
    return "";
  }

  std::string relabel() const {
    if (parts_.are_judged) {
      require_part("relabel");
      const int64_t label = labelling.parse_class(value_);
      change_part(&PartEdit::label, label);
      return labelling.class_name(label);
    }
    require_whole_sample();
    const bool is_one_name = labelling.task().label_entry(labelling) == LabelEntry::one_class;  // a NameFinder reads it
    const Label label = labelling.task().parse_label(is_one_name ? value_ : undefused(value_), labelling);
    if (std::exchange(curation.labels[sample], label).target != label.target) {
      curation.kept.erase({sample, std::nullopt});  // that was said of another label
      note_new_target();
    }
    return label.name;
  }

  std::string weight() const {
    require_whole_sample();
    const double number = require_number(value_, "the weight");
    if (number < 0) throw BadInput("the weight ", value_, " is negative; use 0 or more");
    curation.weights[sample] = static_cast<float>(number);
    return text(number);
  }

  std::string move() const {
    require_part("move");
    std::string_view typed = value_;
    change_part(&PartEdit::place, parts_.take_place(typed, false));
    return value_;
  }

  /// The same part again changes nothing, so that a file of edits can be given twice.
  std::string add() const {
    require_no_part("add");
    std::string_view name = value_;
    const Place place = parts_.take_place(name, true);
    const int64_t label = labelling.parse_class(std::string(name));
    std::string spelt = labelling.classes[label] + value_.substr(name.size());
    int64_t next = added_part_id(1);
    for (const auto& [part, known] : curation.parts_of(sample)) {
      if (!is_added_part(part.second)) break;  // those come first
      if (!known.place) continue;
      next = part.second + 1;
      if (known.label != label || known.place != place) continue;
      curation.discarded_instances.erase(part);
      return spelt;
    }
    curation.name_of_parts = parts_.plural;
    curation.parts[{sample, next}] = {label, place, first_new_step};
    curation.kept[{sample, next}] = first_new_step;
    return spelt;
  }

  std::string dismiss() const {
    require_no_part("dismiss");
    std::string_view typed = value_;
    curation.dismissed.emplace(sample, parts_.take_place(typed, false));
    return value_;
  }

 private:
  std::pair<int64_t, int64_t> key() const { return {sample, *instance}; }
  void note_new_target() const { curation.changed_at[sample] = first_new_step; }

  /// Whoever corrects a part wants it trained on.
  void change_part(auto member, const auto& value) const {
    curation.name_of_parts = parts_.plural;
    curation.discarded_instances.erase(key());
    PartEdit& edit = curation.parts[key()];
    if (std::exchange(edit.*member, value) == value) return;
    edit.since = first_new_step;
    curation.kept.erase({sample, instance});
  }

  void require_part(const char* action) const {
    if (!instance) throw BadInput(action, " needs a ", parts_.name, "; name it in the column instance");
  }
  void require_no_part(const char* action) const {
    if (instance) throw BadInput(action, " is for a ", parts_.name, " that has no label; leave the instance empty");
  }
  void require_whole_sample() const {
    if (!instance) return;
    throw BadInput(parts_.are_judged ? text("a ", parts_.name, " takes no weight")
                                     : "a single instance can only be kept, discarded or restored",
                   "; leave the instance empty");
  }

  const std::string& value_;
  const Parts& parts_ = labelling.task().parts();
};

/// In the order of the enum.
constexpr std::array<std::pair<std::string_view, std::string (Actions::*)() const>, 8> all_actions{
    {{"keep", &Actions::keep},
     {"discard", &Actions::discard},
     {"restore", &Actions::restore},
     {"relabel", &Actions::relabel},
     {"weight", &Actions::weight},
     {"move", &Actions::move},
     {"add", &Actions::add},
     {"dismiss", &Actions::dismiss}}};

}  // namespace

Action parse_action(const std::string& typed, const Parts& parts) {
  const std::string name = lower_case(typed);
  const auto offered =
      std::span(all_actions).first(parts.have_places() ? all_actions.size() : static_cast<size_t>(Action::move));
  const auto found = std::ranges::find(offered, name, [](const auto& action) { return action.first; });
  if (found != offered.end()) return static_cast<Action>(found - offered.begin());
  std::vector<std::string> names;
  for (const auto& [known, function] : offered) names.emplace_back(known);
  if (name != "accept") names.emplace_back("accept");  // which the reader of a file resolves
  throw BadInput("unknown action \"", typed, "\"; ", suggestion(typed, names));
}

std::string carry_out(Action action, const EditSubject& subject, const std::string& value) {
  return std::invoke(all_actions.at(static_cast<size_t>(action)).second, Actions(subject, value));
}

std::vector<Repair> values_given(const Curation& curation, const Labelling& labelling, int64_t sample,
                                 std::optional<int64_t> instance) {
  std::vector<Repair> edits;
  if (!instance && curation.weights.contains(sample)) edits.push_back({"weight", text(curation.weights.at(sample))});
  if (!instance && curation.labels.contains(sample)) edits.push_back({"relabel", curation.labels.at(sample).name});
  const PartEdit part = curation.edit_of_part(sample, instance);
  if (part.label) edits.push_back({"relabel", labelling.class_name(*part.label)});
  if (part.place) edits.push_back({"move", labelling.task().parts().spell_place(*part.place)});
  return edits;
}

}  // namespace sluice
