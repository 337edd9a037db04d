// The forms in which people keep chats in a table, each read into transformers' messages.
#pragma once

#include <nlohmann/json.hpp>

#include "tables/sheet.hpp"

namespace chats {

/// A template writes a tool's keys in the order in which it gets them.
using Json = nlohmann::ordered_json;

/// Why a chat is left out.
enum class Fault : uint8_t { none, malformed, unknown_role, not_text, no_answer };

struct Chat {
  /// "messages", where an answer that is not trained on has a "weight" of 0, with any "tools" and
  /// "chat_template_kwargs". Or else a "prompt" and a "completion", or a "text", which go through no template.
  Json parts = Json::object();
  Fault fault = Fault::none;
  std::string culprit;  ///< the role, or what is malformed

  std::string system;
  std::string prompt;  ///< all other turns that are not trained on
  std::string answer;  ///< all that are
};

/// The columns of one form. Only `completion` is needed with `prompt`.
struct Form {
  std::string messages;
  std::string prompt;
  std::string context;  ///< follows the prompt
  std::string completion;
  std::string text;

  std::vector<std::string> columns() const;
};

struct FormatOptions {
  Form named;  ///< empty for those that are usual
  std::optional<bool> uses_template;
  std::map<std::string, std::string> roles;
};

/// The usual forms whose columns the table has, the most telling first.
std::vector<Form> usual_forms_in(const tables::Sheet& sheet);

class ChatReader {
 public:
  ChatReader(tables::Sheet& sheet, FormatOptions options);

  /// In the first form that the row has.
  Chat read(int64_t row) const;
  bool reads_column(const std::string& name) const;

 private:
  class Row;

  tables::Sheet& sheet_;
  FormatOptions options_;
  std::vector<Form> forms_;
};

}  // namespace chats
