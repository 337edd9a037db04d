#include "backbone.hpp"

#include "exported/graphs.hpp"
#include "layers.hpp"
#include "python/hub.hpp"

namespace detector {

using namespace sluice;

namespace {

class SmallBackbone : public Backbone {
 public:
  explicit SmallBackbone(const Context& context) {
    channels = {64, 96, 128};
    int64_t width = context.run().data->input.shape[0];
    const auto add = [&](int64_t outputs, int64_t stride) {
      blocks_.emplace_back(context, text("backbone.", blocks_.size()), std::exchange(width, outputs), outputs, stride);
    };
    add(16, 2);
    add(32, 2);
    for (const int64_t outputs : channels) {
      add(outputs, 2);
      add(outputs, 1);
    }
  }

  std::vector<Tensor> operator()(const Pass& pass, const Tensor& images) const override {
    std::vector<Tensor> features;
    Tensor x = blocks_[1](pass, blocks_[0](pass, images));
    for (size_t i = 2; i < blocks_.size(); i += 2) {
      x = blocks_[i](pass, x);
      x = x + blocks_[i + 1](pass, x);
      features.push_back(x);
    }
    return features;
  }

 private:
  std::vector<Block> blocks_;
};

class PretrainedBackbone : public Backbone {
 public:
  PretrainedBackbone(const Context& context, const exported::Archive& archive, const std::string& remedy)
      : graphs_(context, archive, {.is_targets = {false}, .reads_tokens = false}, {}, remedy) {
    archive.model().at("channels").get_to(channels);
    runs_graphs = true;
  }

  std::vector<Tensor> operator()(const Pass& pass, const Tensor& images) const override {
    std::vector<Tensor> features(channels.size());
    for (const auto& [name, tensor] : graphs_.for_pass(pass).run({images}, pass)) {
      if (name.starts_with("level")) features.at(name.back() - '0') = tensor;
    }
    return features;
  }

 private:
  exported::Graphs graphs_;
};

}  // namespace

std::unique_ptr<Backbone> make_backbone(const Context& context) {
  if (!context.has("backbone")) return std::make_unique<SmallBackbone>(context);
  const std::string name = context.string("backbone");
  const hub::Json description = hub::describe(context, "backbone");
  if (!description.contains("channels"))
    throw BadInput(name, ": reads text; choose a backbone such as timm/resnet18.a1_in1k");
  const auto image = within(name, [&] { return hub::image_shape(*context.run().data, description["channels"]); });
  const std::filesystem::path entry = hub::exported(description, {{"action", "export_backbone"}, {"image", image}});
  const std::string remedy = hub::remedy_for(entry);
  return within(entry.string(), [&] {
    return std::make_unique<PretrainedBackbone>(context, exported::Archive(entry / "model.zip", remedy), remedy);
  });
}

std::string suggest_preparation(const Context& context) {
  hub::Json suggested = context.has("backbone") ? hub::describe(context, "backbone")["suggested"] : hub::Json::object();
  suggested["dataset"]["size"] = {320, 320};
  suggested["unless"]["size"] = hub::Json::array({"resize", "crop"});
  return suggested.dump();
}

}  // namespace detector
