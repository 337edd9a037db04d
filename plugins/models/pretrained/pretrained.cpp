// Python fetches and exports the model into the cache, once (sdk/python/sluice/pretrained). This replays it.
#include <sluice/data.hpp>
#include <sluice/losses.hpp>

#include "exported/module.hpp"
#include "python/python.hpp"

namespace {

using namespace sluice;
using exported::Json;
namespace fs = std::filesystem;

/// Part of every key in the cache. Raise it when the Python side would write anything else for the same request.
constexpr int recipe = 1;

std::string remedy_for(const fs::path& entry) { return text("delete the folder ", entry, ", and run again"); }

/// What Python knows of the model before there is any data. For a name it pins the revision.
Json describe(const std::string& name) {
  if (!is_utf8(name)) throw BadInput("the model's folder has a path that is not UTF-8; rename it");
  const bool is_folder = name.starts_with('/');  // the host has made a folder's path absolute
  if (is_folder && !fs::is_directory(name)) throw BadInput(name, ": is not a folder; check the model's name");
  const Json key{{"recipe", recipe}, {"name", name}, {"contents", is_folder ? python::fingerprint(name) : ""}};
  const fs::path entry = python::cached("pretrained", key.dump(), [&](const fs::path& folder) {
    python::run("pretrained", {{"action", "describe"}, {"name", name}, {"path", folder / "description.json"}});
  });
  const fs::path path = entry / "description.json";
  Json description = Json::parse(fs::exists(path) ? read_file(path) : "", nullptr, false);
  if (!description.contains("suggested")) throw BadInput(path, ": is damaged; ", remedy_for(entry));
  description["key"] = key;
  return description;
}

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

/// [channels, height, width]
Shape image_shape(const sluice_data_view& data, int64_t channels) {
  Shape shape(data.input.shape, data.input.shape + data.input.rank);
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  const bool varies = data.input_count > 0 && data.inputs[0].varies != 0;
  if (data.input_count > 1 || varies || shape.size() != 3 || (shape[0] != channels && shape[0] != 1)) {
    throw BadInput("it takes images of [", channels, ", height, width], but the data has ", shape_of(data.input),
                   "; use a dataset such as \"image_folder\", or another model");
  }
  return shape;
}

/// The library's own initial values, in an order that the run's seed picks. So one export serves every seed.
Tensor shuffled(const Tensor& values, Random random) {
  Tensor result = clone(values);
  auto* data = result.data<float>();
  for (int64_t left = result.numel(); left > 1; --left) std::swap(data[left - 1], data[random.below(left)]);
  return result;
}

exported::Module::Source export_for(const Context& context) {
  const sluice_run& run = context.run();
  const std::string name = context.string("name");
  const Json description = describe(name);
  Json request{{"action", "export"},
               {"name", name},
               {"revision", description.at("revision")},
               {"freeze", context.flag("freeze")}};
  within(name, [&] {
    request["outputs"] = Head(run).width();
    if (description.contains("channels")) {
      request["image"] = image_shape(*run.data, description["channels"]);
    } else {
      request["inputs"] = text_inputs(*run.data);
    }
  });
  const fs::path entry =
      python::cached("pretrained", description["key"].dump() + request.dump(), [&](const fs::path& folder) {
        request["path"] = folder / "model.zip";
        python::run("pretrained", request);
      });
  const auto initial = [random = Random(run.seed)](const Json& tensor, const Tensor& stored) mutable {
    return tensor.value("new", false) && stored.dtype() == SLUICE_FLOAT32 ? shuffled(stored, Random(random.next()))
                                                                          : stored;
  };
  return {.path = entry / "model.zip", .loss = "auto", .remedy = remedy_for(entry), .initial = initial};
}

struct Pretrained : exported::Module {
  explicit Pretrained(const Context& context) : Module(context, export_for(context)) {}
  static std::string suggest(const Context& context) {
    Json suggested = describe(context.string("name"))["suggested"];
    suggested["unless"]["size"] = Json::array({"resize", "random_resized_crop"});  // these need the whole photo
    return suggested.dump();
  }
};

}  // namespace

SLUICE_PLUGIN(Pretrained, .name = "pretrained",
              .help = "A transformers or timm model for text or images, with a new head that fits the data",
              .options = {{"name", SLUICE_VALUE_NAME_OR_PATH, nullptr,
                           "Its name on Hugging Face, such as timm/resnet18.a1_in1k, or a folder that holds it"},
                          {"freeze", SLUICE_VALUE_BOOL, "false", "Train only the new head"}})
