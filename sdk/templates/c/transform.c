/* A transform that darkens training images at random. */
#include <sluice/sluice.h>

static const sluice_host* host;

/* Draw only from `seed`: it depends on the run's seed, the epoch and the sample, so runs repeat. */
static sluice_status apply(void* self, sluice_sample* sample, uint64_t seed, int32_t training) {
  (void)self;
  if (sample->input.dtype != SLUICE_UINT8)
    return host->fail(SLUICE_BAD_INPUT, "it needs bytes; put it before normalize");
  if (!training) return SLUICE_OK;
  size_t count = 1;
  for (int i = 0; i < sample->input.rank; ++i) count *= (size_t)sample->input.shape[i];
  const uint8_t* from = sample->input.data;
  uint8_t* darker = sample->allocate(sample->self, count); /* the dataset's own memory must stay as it is */
  if (!darker) return host->fail(SLUICE_FAILED, "out of memory");
  for (size_t i = 0; i < count; ++i) darker[i] = (uint8_t)(from[i] * (100 - seed % 10) / 100);
  sample->input.data = darker;
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_transform table = {sizeof table, apply, SLUICE_TRANSFORM_FOLLOWS_BOXES}; /* no pixel moves */
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_TRANSFORM,
                                       .name = "example",
                                       .help = "Darkens training images at random",
                                       .create = create};
  host = given;
  return &plugin;
}
