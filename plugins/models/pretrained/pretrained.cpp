#include <sluice/data.hpp>
#include <sluice/losses.hpp>

#include "exported/module.hpp"
#include "python/hub.hpp"

namespace {

using namespace sluice;
using exported::Json;

/// The names of the inputs that a model for text gets.
Json text_inputs(const sluice_data_view& data) {
  if (data.input_count == 0 && data.input.dtype == SLUICE_INT64 && data.input.rank == 1)
    return Json::array({"input_ids"});
  Json names = Json::array();
  for (const sluice_input& input : std::span(data.inputs, data.input_count)) names.push_back(input.name);
  if (std::find(names.begin(), names.end(), "input_ids") == names.end()) {
    throw BadInput(
        "it reads text, but the data has no tokens (an input named \"input_ids\"); use the dataset \"text\", ",
        "or a model for images");
  }
  return names;
}

/// The library's own initial values, in an order that the run's seed picks. So one export serves every seed.
Tensor shuffled(const Tensor& values, Random random) {
  Tensor result = clone(values);
  auto* data = result.data<float>();
  for (int64_t left = result.numel(); left > 1; --left) std::swap(data[left - 1], data[random.below(left)]);
  return result;
}

/// Null without adapters. Python checks the rest.
Json lora_settings(const Context& context) {
  Json given = context.has("lora") ? Json::parse(context.string("lora")) : Json();
  if (!given.is_boolean()) return given;
  return given.get<bool>() ? Json::object() : Json();
}

/// The cache's folder with the model as this run needs it.
std::filesystem::path export_for(const Context& context) {
  const sluice_run& run = context.run();
  const std::string name = context.string("name");
  const Json description = hub::describe(context, "name");
  Json request{{"action", "export"}, {"freeze", context.flag("freeze")}};
  const bool has_chats = run.data->task == SLUICE_CHAT;
  if (const Json lora = lora_settings(context); !lora.is_null()) request["lora"] = lora;
  if (context.flag("freeze") && request.contains("lora"))
    throw BadInput(R"("freeze" trains only the head, and "lora" adapters too; remove one of them)");
  if (context.flag("freeze") && has_chats)
    throw BadInput(R"("freeze" trains only a new head, and chats get none; to train few weights, set "lora" instead)");
  within(name, [&] {
    if (has_chats) {
      request.update({{"outputs", 0}, {"causal", true}});
      return;
    }
    const bool has_tags = run.data->task == SLUICE_TAGS;
    request["outputs"] = has_tags ? run.data->class_count : Head(run).width();
    if (has_tags) request["tags"] = true;
    if (description.contains("channels")) {
      request["image"] = hub::image_shape(*run.data, description["channels"]);
      if (context.flag("normalize_features")) request["normalize_features"] = true;
    } else {
      request["inputs"] = text_inputs(*run.data);
      if (context.flag("own_pooling") && !has_tags) request["own_pooling"] = true;
    }
  });
  return hub::exported(description, request);
}

exported::Module::Source source_in(const std::filesystem::path& entry, uint64_t seed) {
  const auto initial = [random = Random(seed)](const Json& tensor, const Tensor& stored) mutable {
    return tensor.value("new", false) && stored.dtype() == SLUICE_FLOAT32 ? shuffled(stored, Random(random.next()))
                                                                          : stored;
  };
  return {.path = entry / "model.zip", .loss = "auto", .remedy = hub::remedy_for(entry), .initial = initial};
}

/// What the model was trained to have before a text, or "".
std::string prompt_of(const Json& description) {
  constexpr const char* file = "prompt.txt";
  const Json& key = description.at("key");
  const auto fill = [&](const std::filesystem::path& folder) {
    python::run("pretrained", {{"action", "find_prompt"},
                               {"name", key.at("name")},
                               {"revision", description.at("revision")},
                               {"path", folder / file}});
  };
  return read_file(python::cached("pretrained", key.dump() + file, fill) / file);
}

class Pretrained : public exported::Module {
 public:
  explicit Pretrained(const Context& context) : Pretrained(context, export_for(context)) {}

  void write_folder(const char* weights, const char* folder) const {
    namespace fs = std::filesystem;
    if (!fs::exists(library_files_)) {
      throw BadInput("writes a folder only with \"lora\" or for chats; load ", weights,
                     " into the library's own model with load_state_dict()");
    }
    fs::copy(library_files_, folder, fs::copy_options::recursive);
    fs::copy_file(weights, fs::path(folder) / (is_adapter ? "adapter_model.safetensors" : "model.safetensors"));
  }

  static std::string suggest(const Context& context) {
    const Json description = hub::describe(context, "name");
    Json suggested = description.at("suggested");
    if (context.flag("own_pooling") && !description.contains("channels")) {
      if (const std::string prompt = prompt_of(description); !prompt.empty()) suggested["dataset"]["prompt"] = prompt;
    }
    suggested["unless"]["size"] = Json::array({"resize"});  // which may set the shorter side instead
    return suggested.dump();
  }

 private:
  Pretrained(const Context& context, const std::filesystem::path& entry)
      : Module(context, source_in(entry, context.run().seed)), library_files_(entry / "library") {
    is_adapter = !lora_settings(context).is_null();
  }

  std::filesystem::path library_files_;  ///< all that the model's folder holds but the weights
};

}  // namespace

SLUICE_PLUGIN(Pretrained, .name = "pretrained",
              .help = "A transformers or timm model for text or images, with a head that fits the data",
              .options = {{"name", SLUICE_VALUE_NAME_OR_PATH, nullptr,
                           "Its name on Hugging Face, such as timm/resnet18.a1_in1k, or a folder that holds it"},
                          hub::revision_option,
                          {"freeze", SLUICE_VALUE_BOOL, "false", "Train only the new head"},
                          {"lora", SLUICE_VALUE_JSON, "null",
                           R"(Train low-rank adapters, as in {"rank": 16, "alpha": 32, "dropout": 0, "targets": )"
                           R"(["q_proj"]}; by default on every linear layer but the head)"},
                          {"own_pooling", SLUICE_VALUE_BOOL, "false",
                           "For a model of sentence-transformers, a linear head on its own vector of a text"},
                          {"normalize_features", SLUICE_VALUE_BOOL, "false",
                           "For a model of images, a layer norm before the last layer, which starts near zero"}})
