/* Says that the photo's first 9 columns have been cut off. */
#include "entry.h"

static sluice_status apply(void* self, sluice_sample* sample, uint64_t seed, int32_t training) {
  (void)self, (void)seed, (void)training;
  sample->frame.visible[0] = 9;
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_transform table = {sizeof table, apply, SLUICE_TRANSFORM_FOLLOWS_BOXES};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

ENTRY(.kind = SLUICE_KIND_TRANSFORM, .name = "hiding")
