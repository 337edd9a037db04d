/* Two black photos of 64x64, which are given at half their size. Each has one box and one crowd. */
#include "entry.h"

static sluice_status describe(void* self, sluice_dataset_info* info) {
  static const char* const classes[] = {"square"};
  static const char* const sample_keys[] = {"70", "71"};
  static const char* const class_keys[] = {"9"};
  (void)self;
  info->count = 2;
  info->task = SLUICE_DETECTION;
  info->class_count = 1;
  info->class_names = classes;
  info->sample_keys = sample_keys;
  info->class_keys = class_keys;
  return SLUICE_OK;
}

static sluice_status read_sample(void* self, sluice_sample* sample) {
  static const uint8_t pixels[32 * 32];
  static const sluice_box boxes[] = {{4, 8, 24, 40, .instance = 5}, {40, 40, 60, 60, .instance = 6, .is_crowd = 1}};
  (void)self;
  sample->input = (sluice_array){SLUICE_UINT8, 3, {1, 32, 32}, pixels};
  sample->boxes = boxes;
  sample->box_count = 2;
  sample->frame = (sluice_frame){64, 64, {0.5, 0, 0, 0, 0.5, 0}, {0, 0, 64, 64}};
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_dataset table = {sizeof table, describe, read_sample};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

ENTRY(.kind = SLUICE_KIND_DATASET, .name = "squares")
