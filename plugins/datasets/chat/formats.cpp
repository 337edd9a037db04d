#include "formats.hpp"

namespace chats {
namespace {

using namespace sluice;

/// What may stand beside any form that goes through a template.
constexpr std::array side_columns{"system", "system_prompt", "history", "tools", "chat_template_kwargs"};

const std::map<std::string, std::string>& usual_roles() {
  static const std::map<std::string, std::string> roles{
      {"system", "system"},          {"developer", "developer"},     {"user", "user"},       {"human", "user"},
      {"prompter", "user"},          {"assistant", "assistant"},     {"gpt", "assistant"},   {"chatgpt", "assistant"},
      {"bard", "assistant"},         {"bing", "assistant"},          {"model", "assistant"}, {"bot", "assistant"},
      {"ai", "assistant"},           {"function_call", "assistant"}, {"tool", "tool"},       {"function", "tool"},
      {"function_response", "tool"}, {"observation", "tool"},        {"ipython", "tool"}};
  return roles;
}

struct Unusable {
  Fault fault;
  std::string culprit;
};

/// Discarded if it is no JSON. Writing a value out again recurses, so its depth is bounded.
Json parsed(std::string_view cell) {
  static constexpr int deepest = 32;
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest) throw Unusable{Fault::malformed, text("is nested deeper than ", deepest, " levels")};
    return true;
  };
  return Json::parse(cell, limit_depth, false);
}

/// Removes those keys, and gives the first of their values that is not null.
Json take_first(Json& object, std::initializer_list<const char*> keys) {
  Json found;
  for (const char* key : keys) {
    if (found.is_null()) found = object.value(key, Json());
    object.erase(key);
  }
  return found;
}

/// A list of parts becomes one text, which is all that most templates take.
std::string text_of(const Json& content) {
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_array()) return content.is_null() ? "" : content.dump();
  std::string whole;
  for (const Json& part : content) {
    const Json type = part.is_object() ? part.value("type", Json()) : Json();
    Json own = part.is_object() ? part.value("text", Json()) : part;
    if (own.is_null() && type == "text") own = part.value("value", Json());
    if (!own.is_string()) throw Unusable{Fault::not_text, text_of(type)};
    whole += own.get<std::string>();
  }
  return whole;
}

/// OpenAI's files have the arguments as JSON within a text, which a template would encode a second time.
Json tool_calls_in(const Json& given) {
  Json calls = given.is_string() ? parsed(given.get<std::string>()) : given;
  if (calls.is_object()) calls = Json::array({calls});
  if (!calls.is_array() || !std::ranges::all_of(calls, &Json::is_object))
    throw Unusable{Fault::malformed, "has a call of a tool that is no JSON object"};
  for (Json& call : calls) {
    if (!call.value("function", Json()).is_object()) call = {{"type", "function"}, {"function", call}};
    Json& arguments = call["function"]["arguments"];
    if (!arguments.is_string()) continue;
    if (Json object = parsed(arguments.get<std::string>()); object.is_object()) arguments = std::move(object);
  }
  return calls;
}

void append(std::string& whole, std::string_view part, std::string_view separator = "\n\n") {
  whole.append(whole.empty() || part.empty() ? "" : separator).append(part);
}

}  // namespace

std::vector<std::string> Form::columns() const {
  std::vector all{messages, prompt, context, completion, text};
  std::erase(all, "");
  return all;
}

std::vector<Form> usual_forms_in(const tables::Sheet& sheet) {
  std::vector<Form> forms;
  for (const char* name : {"messages", "conversations"}) {  // in a CSV file, they are JSON within a text
    if (sheet.position(name) >= 0) forms.push_back({.messages = sheet.find(name)});
  }
  for (const char* name : {"conversation", "contents"}) {
    if (sheet.has_lists(sheet.find(name))) forms.push_back({.messages = sheet.find(name)});
  }
  constexpr std::array<std::array<const char*, 3>, 8> pairs{{{"prompt", "", "completion"},
                                                             {"instruction", "input", "output"},
                                                             {"instruction", "context", "response"},
                                                             {"prompt", "", "response"},
                                                             {"question", "context", "answer"},
                                                             {"question", "", "response"},
                                                             {"query", "", "response"},
                                                             {"input", "", "output"}}};
  for (const auto& [prompt, context, completion] : pairs) {
    if (sheet.position(prompt) < 0 || sheet.position(completion) < 0) continue;
    forms.push_back({.prompt = sheet.find(prompt),
                     .context = *context != '\0' ? sheet.find(context) : "",
                     .completion = sheet.find(completion)});
  }
  if (sheet.position("text") >= 0) forms.push_back({.text = sheet.find("text")});
  return forms;
}

class ChatReader::Row {
 public:
  Row(const ChatReader& reader, int64_t row) : reader_(reader), cells_(reader.sheet_.cells(row)) {}

  bool has(const Form& form) const {
    return std::ranges::any_of(form.columns(), [&](const std::string& name) { return !cell(name).empty(); });
  }

  void read(const Form& form, Chat& chat) {
    if (!form.text.empty()) {
      chat.parts["text"] = chat.answer = cell(form.text);
      if (chat.answer.empty()) throw Unusable{Fault::no_answer, ""};
      return;
    }
    const bool uses_template = !form.messages.empty() || is_list(form.prompt) || is_list(form.completion) ||
                               reader_.options_.uses_template.value_or(lower_case(form.completion) != "completion");
    if (!uses_template) {
      chat.parts["prompt"] = chat.prompt = prompt_in(form);
      chat.parts["completion"] = chat.answer = cell(form.completion);
      if (chat.answer.empty()) throw Unusable{Fault::no_answer, ""};
      return;
    }
    if (form.messages.empty()) {
      add_pair(form);
    } else if (!cell(form.messages).empty()) {
      add_list(form.messages, true);
    }
    finish(chat);
  }

 private:
  std::string_view cell(const std::string& column) const {
    const int position = column.empty() ? -1 : reader_.sheet_.position(column);
    return position < 0 ? "" : cells_[position];
  }
  bool is_list(const std::string& column) const {
    return reader_.sheet_.has_lists(column) && parsed(cell(column)).is_array();
  }

  std::string prompt_in(const Form& form) const {
    std::string prompt(cell(form.prompt));
    append(prompt, cell(form.context), "\n");
    return prompt;
  }

  void add_pair(const Form& form) {
    if (const Json history = parsed(cell("history")); history.is_array()) {
      for (const Json& pair : history) {
        if (!pair.is_array() || pair.size() != 2)
          throw Unusable{Fault::malformed, R"(has a "history" that is no list of pairs)"};
        add({{"role", "user"}, {"content", pair[0]}}, true);
        add({{"role", "assistant"}, {"content", pair[1]}}, true);
      }
    }
    if (is_list(form.prompt)) {
      add_list(form.prompt, false);
    } else {
      add({{"role", "user"}, {"content", prompt_in(form)}}, false);
    }
    if (is_list(form.completion)) {
      add_list(form.completion, true);
    } else if (!cell(form.completion).empty()) {
      add({{"role", "assistant"}, {"content", cell(form.completion)}}, true);
    }
  }

  void add_list(const std::string& column, bool is_trained) {
    const Json list = parsed(cell(column));
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_object))
      throw Unusable{Fault::malformed, text("has something else in \"", column, "\" than a list of messages")};
    for (const Json& message : list) add(message, is_trained);
  }

  std::string role_for(const std::string& given) const {
    const auto& own = reader_.options_.roles;
    const auto known = usual_roles().find(own.contains(given) ? own.at(given) : lower_case(trimmed(given)));
    if (known == usual_roles().end()) throw Unusable{Fault::unknown_role, given};
    return known->second;
  }

  void add(Json given, bool is_trained) {
    const std::string name = text_of(take_first(given, {"role", "from"}));
    if (name.empty()) throw Unusable{Fault::malformed, R"(has a message without a "role")"};
    if (!std::ranges::any_of(std::array{"content", "value", "text", "parts", "tool_calls", "function_call"},
                             [&](const char* key) { return given.contains(key); }))
      throw Unusable{Fault::malformed, R"(has a message without a "content")"};
    Json message{{"role", role_for(name)},
                 {"content", text_of(take_first(given, {"content", "value", "text", "parts"}))}};
    Json calls = take_first(given, {"tool_calls", "function_call"});
    if (name == "function_call" && calls.is_null()) calls = std::exchange(message["content"], "");
    if (!calls.empty() && calls != Json("")) message["tool_calls"] = tool_calls_in(calls);
    const Json weight = take_first(given, {"weight", "loss_weight"});
    if (message["role"] == "assistant" && (!is_trained || weight == 0 || weight == false)) message["weight"] = 0;
    for (const auto& [key, value] : given.items()) {
      if (!value.is_null()) message[key] = value;
    }
    messages_.push_back(std::move(message));
  }

  void finish(Chat& chat) {
    const std::string_view system = cell("system").empty() ? cell("system_prompt") : cell("system");
    if (!system.empty() && !messages_.empty() && messages_[0]["role"] != "system")
      messages_.insert(messages_.begin(), Json{{"role", "system"}, {"content", system}});
    bool has_answer = false;
    for (const Json& message : messages_) {
      const bool is_answer = message["role"] == "assistant" && !message.contains("weight");
      const bool is_system = message["role"] == "system" || message["role"] == "developer";
      std::string& whole = is_answer ? chat.answer : is_system ? chat.system : chat.prompt;
      append(whole, message["content"].get_ref<const std::string&>());
      if (message.contains("tool_calls")) append(whole, message["tool_calls"].dump());
      has_answer |= is_answer;
    }
    if (!has_answer) throw Unusable{Fault::no_answer, ""};
    chat.parts["messages"] = std::move(messages_);
    for (const char* name : {"tools", "chat_template_kwargs"}) {
      const Json value = cell(name).empty() ? Json() : parsed(cell(name));
      if (value.is_null()) continue;
      if (!(std::string_view(name) == "tools" ? value.is_array() : value.is_object()))
        throw Unusable{Fault::malformed, text("has something in \"", name, "\" that no template takes")};
      if (!value.empty()) chat.parts[name] = value;
    }
  }

  const ChatReader& reader_;
  tables::Cells cells_;
  Json messages_ = Json::array();
};

ChatReader::ChatReader(tables::Sheet& sheet, FormatOptions options) : sheet_(sheet), options_(std::move(options)) {
  for (const auto& [name, role] : options_.roles) {
    if (!usual_roles().contains(role))
      throw BadInput("roles: \"", name, "\" stands for \"", role, "\"; use system, user, assistant or tool");
  }
  Form named = options_.named;
  for (std::string* name : {&named.messages, &named.prompt, &named.completion, &named.text}) {
    if (!name->empty()) *name = sheet.require(*name);
  }
  if (named.prompt.empty() != named.completion.empty() || named.columns().size() > (named.prompt.empty() ? 1U : 2U))
    throw BadInput(R"(name the column of "messages", or those of both "prompt" and "completion", or that of "text")");
  forms_ = named.columns().empty() ? usual_forms_in(sheet) : std::vector{named};
  if (!forms_.empty()) return;
  throw BadInput(
      sheet.lacking("messages"),
      R"(. Name its list of turns as "messages", two columns as "prompt" and "completion", or one as "text")");
}

Chat ChatReader::read(int64_t row) const {
  Row cells(*this, row);
  const auto form = std::ranges::find_if(forms_, [&](const Form& each) { return cells.has(each); });
  Chat chat;
  try {
    cells.read(form != forms_.end() ? *form : forms_[0], chat);
  } catch (const Unusable& unusable) {
    chat.fault = unusable.fault;
    chat.culprit = unusable.culprit;
  }
  return chat;
}

bool ChatReader::reads_column(const std::string& name) const {
  return std::ranges::count(side_columns, name) > 0 ||
         std::ranges::any_of(forms_, [&](const Form& form) { return std::ranges::count(form.columns(), name) > 0; });
}

}  // namespace chats
