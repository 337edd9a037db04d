/* A sampler that saves time: a sample that the model has learnt is trained on in only every other epoch. */
#include <sluice/sampler.h>
#include <sluice/sluice.h>

static sluice_status choose(void* self, const sluice_epoch* epoch) {
  (void)self;
  const double* loss = NULL; /* by sample; NaN until it has been trained on */
  sluice_status status = epoch->recorded(epoch->self, "loss", &loss);
  for (int64_t i = 0; status == SLUICE_OK && i < epoch->sample_count; ++i) {
    const int64_t sample = epoch->samples[i];
    const int rests = i > 0 && loss[sample] < 0.1 && (sample + epoch->number) % 2 == 0;
    if (!rests) status = epoch->add(epoch->self, &sample, 1);
  }
  return status;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_sampler table = {.size = sizeof table, .choose = choose};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* host) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_SAMPLER,
                                       .name = "example",
                                       .help = "Leaves out half of the samples that are learnt",
                                       .create = create};
  (void)host;
  return &plugin;
}
