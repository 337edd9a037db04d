#include "checkpoints/checkpoint.hpp"

#include <ranges>
#include <sluice/functions.hpp>

#include "libtorch/backend.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

constexpr int64_t format_version = 1;
constexpr const char* suffix = ".safetensors";

bool is_buffer(const Parameter& parameter) {
  return parameter.role == SLUICE_BUFFER || parameter.role == SLUICE_TRANSIENT;
}

Json binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

Json binary(const Tensor& tensor) {
  const Tensor plain = contiguous(to(tensor, cpu));
  return binary({static_cast<const char*>(plain.data()), plain.bytes()});
}

/// What differs from rank to rank, as CBOR.
std::string own_state(const Session& session) {
  Json state{{"random", Json::array()},
             {"buffers", Json::object()},
             {"plugins", Json::object()},
             {"skipped", session.data.skipped()}};
  for (const Tensor& generator : backend::random_state(session.run.device))
    state["random"].push_back(binary(generator));
  for (const Parameter& parameter : session.model.parameters()) {
    if (is_buffer(parameter) && session.run.rank > 0) state["buffers"][parameter.name] = binary(parameter.tensor);
  }
  for (const auto& [key, instance] : session.instances()) {
    if (instance->has_state()) state["plugins"][key] = binary(instance->save());
  }
  std::string bytes;
  Json::to_cbor(state, bytes);
  return bytes;
}

/// A rank that the checkpoint does not know takes the leader's state, but keeps its own random numbers.
void restore_own_state(const Session& session, const std::map<std::string, Tensor>& tensors) {
  const bool known = tensors.contains(text("rank/", session.run.rank));
  const Json state = Json::from_cbor(to_vector<uint8_t>(tensors.at(text("rank/", known ? session.run.rank : 0))));
  std::vector<Tensor> random;
  for (const Json& generator : state.at("random")) random.push_back(Tensor::copy_of<uint8_t>(generator.get_binary()));
  if (known) backend::set_random_state(session.run.device, random);
  for (const Parameter& parameter : session.model.parameters()) {
    if (!state.at("buffers").contains(parameter.name)) continue;
    const Tensor& buffer = parameter.tensor;
    copy(buffer, Tensor::copy_of(state["buffers"][parameter.name].get_binary().data(), buffer.shape(), buffer.dtype()));
  }
  for (const auto& [key, instance] : session.instances()) {
    if (!state.at("plugins").contains(key)) continue;
    const auto& bytes = state["plugins"][key].get_binary();
    instance->load({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  session.data.add_skipped(state.at("skipped"));
}

std::map<std::string, Tensor> under(const std::map<std::string, Tensor>& tensors, const std::string& prefix) {
  std::map<std::string, Tensor> part;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = tensor;
  }
  return part;
}

void require_finite(const Parameter& parameter, int64_t step) {
  if (parameter.role != SLUICE_TRAINABLE) return;
  if (std::isfinite(to_vector<double>(call<"aten::sum">(parameter.tensor, Dtype{SLUICE_FLOAT64}))[0])) return;
  throw Error("the weights \"", parameter.name, "\" are not finite after ", step,
              " steps; lower optimizer.lr, or set clip_norm");
}

}  // namespace

void save_checkpoint(const RunState& state, Ranks& ranks, const RunFolder& folder, int64_t keep) {
  const std::vector<std::string> own_states = ranks.gather(own_state(state.session));
  ranks.on_leader([&] {
    TensorFile file{{}, {{"sluice_checkpoint", text(format_version)}, {"position", dump(state.position)}}};
    for (const Parameter& parameter : state.session.model.parameters()) {
      require_finite(parameter, state.position.step);
      file.tensors["model/" + parameter.name] = parameter.tensor;
    }
    for (const auto& [name, tensor] : state.optimizer.state()) file.tensors["optimizer/" + name] = tensor;
    for (const auto& [name, tensor] : state.best_weights) file.tensors["best/" + name] = tensor;
    for (size_t rank = 0; rank < own_states.size(); ++rank) {
      file.tensors[text("rank/", rank)] =
          Tensor::copy_of(own_states[rank].data(), {std::ssize(own_states[rank])}, SLUICE_UINT8);
    }
    write_safetensors(folder.checkpoints() / text("step-", padded(state.position.step, 10), suffix), file, true);
    const std::vector<fs::path> files = files_in(folder.checkpoints(), suffix);
    for (int64_t i = 0; i + keep < std::ssize(files); ++i) fs::remove(files[i]);
    return "";
  });
}

void restore_checkpoint(RunState& state, const fs::path& file) {
  const TensorFile stored = read_safetensors(file, true);
  require_format(file, std::stoll(stored.metadata.at("sluice_checkpoint")), format_version);
  within(file.string(), [&] {
    const std::map<std::string, Tensor> weights = under(stored.tensors, "model/");
    if (weights.size() != state.session.model.parameters().size())
      throw BadInput("it is of a model with other layers; put the model back as it was");
    for (const Parameter& parameter : state.session.model.parameters()) {
      if (!weights.contains(parameter.name))
        throw BadInput("it has no \"", parameter.name, "\"; put the model back as it was");
      assign(parameter.tensor, weights.at(parameter.name), parameter.name);
    }
    state.optimizer.load_state(under(stored.tensors, "optimizer/"));
    state.best_weights = under(stored.tensors, "best/");
    state.position = Json::parse(stored.metadata.at("position"));
    restore_own_state(state.session, stored.tensors);
  });
}

fs::path choose_checkpoint(const RunFolder& folder) {
  const std::vector<fs::path> files = files_in(folder.checkpoints(), suffix);
  std::vector<fs::path> damaged;
  for (const fs::path& file : files | std::views::reverse) {
    try {
      read_safetensors(file, true);
    } catch (const BadInput& error) {
      warn(error.what(), "; trying the checkpoint before it");
      damaged.push_back(file);
      continue;
    }
    for (const fs::path& bad : damaged) fs::rename(bad, bad.string() + ".damaged");
    return file;
  }
  if (files.empty() && !fs::exists(folder.signals())) return {};
  throw Error(folder.checkpoints(),
              ": no whole checkpoint is left, and starting over would replace what was recorded; "
              "restore one from a copy, or train into a new folder");
}

}  // namespace sluice
