// Copies the inputs on a side stream with one deliberate mistake, which the simulated device must catch.
#include <sluice/sluice.hpp>

using namespace sluice;

struct CarelessCopy : Optimization {
  struct Stage {
    Stream upstream;
    CarelessCopy& plugin;

    bool next(Batch& batch) const {
      if (!upstream.next(batch)) return false;
      const Tensor pinned =
          plugin.buffers.emplace_back(Tensor::empty(batch[SLUICE_INPUTS].shape(), SLUICE_FLOAT32, cpu, SLUICE_PINNED));
      copy(pinned, batch[SLUICE_INPUTS]);
      set_slot(batch, SLUICE_TARGETS, to(batch[SLUICE_TARGETS], plugin.device));
      const DeviceStream side = side_stream(plugin.device);
      {
        const OnStream on_side(side);
        set_slot(batch, SLUICE_INPUTS, Tensor::empty(pinned.shape(), SLUICE_FLOAT32, plugin.device));
        copy(batch[SLUICE_INPUTS], pinned, true);
      }
      if (plugin.mistake != "early_free")
        check(devices().used_on(batch.slots[SLUICE_INPUTS], current_stream(plugin.device)));
      if (plugin.mistake == "reuse") call<"aten::zero_">(pinned);
      if (plugin.mistake != "no_wait") DeviceEvent(side).hold_back(current_stream(plugin.device));
      return true;
    }
  };

  explicit CarelessCopy(const Context& context) : device(context.run().device), mistake(context.string("mistake")) {
    replace(context, SLUICE_SEAM_TRANSFER, sized<sluice_stage_seam>(this, callback<&CarelessCopy::attach>));
  }
  void attach(sluice_stream* stream) { *stream = make_stream<Stage>(Stream(*stream), *this); }

  Device device;
  std::string mistake;
  std::vector<Tensor> buffers;
};

SLUICE_PLUGIN(CarelessCopy, .name = "careless_copy", .options = {{"mistake", SLUICE_VALUE_STRING, R"("none")"}})
