#include <sluice/batch.hpp>
#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

class Uint8Transfer : public Optimization {
 public:
  explicit Uint8Transfer(const Context& context)
      : taken_(Counter::of_taken(context)),
        not_bytes_(Counter::of_passed_on(context, "inputs that are not bytes, as after normalize")) {
    if (needs_accelerator(context)) return;
    replace(context, SLUICE_SEAM_CODEC,
            sized<sluice_codec_seam>(this, leave_as_bytes, callback<&Uint8Transfer::convert_on_device>));
  }

 private:
  static sluice_status leave_as_bytes(void* /*self*/, sluice_batch* /*batch*/) { return SLUICE_OK; }

  void convert_on_device(sluice_batch* batch) const {
    const Tensor inputs = slot(*batch, SLUICE_INPUTS);
    if (inputs.dtype() != SLUICE_UINT8) {
      not_bytes_.add();
      return;
    }
    taken_.add();
    set_slot(*batch, SLUICE_INPUTS, unit_range(inputs));
  }

  Counter taken_;
  Counter not_bytes_;
};

}  // namespace

SLUICE_PLUGIN(Uint8Transfer, .name = "uint8_transfer", .help = "Sends images as bytes, and converts them on the device")
