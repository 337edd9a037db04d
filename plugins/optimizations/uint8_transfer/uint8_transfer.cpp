#include <sluice/batch.hpp>
#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

struct Uint8Transfer : Optimization {
  explicit Uint8Transfer(const Context& context) {
    if (needs_accelerator(context)) return;
    const auto leave_as_bytes = [](void* /*self*/, sluice_batch* /*batch*/) -> sluice_status { return SLUICE_OK; };
    const auto convert_on_device = [](void* /*self*/, sluice_batch* batch) {
      return guard([&] {
        const Tensor inputs = slot(*batch, SLUICE_INPUTS);
        if (inputs.dtype() == SLUICE_UINT8) set_slot(*batch, SLUICE_INPUTS, unit_range(inputs));
      });
    };
    replace(context, SLUICE_SEAM_CODEC, sized<sluice_codec_seam>(nullptr, +leave_as_bytes, +convert_on_device));
  }
};

}  // namespace

SLUICE_PLUGIN(Uint8Transfer, .name = "uint8_transfer", .help = "Sends images as bytes, and converts them on the device")
