/* A dataset of points, labelled by the side of a line that they lie on. */
#include <sluice/sluice.h>

static const sluice_host* host;

static sluice_status describe(void* self, sluice_dataset_info* info) {
  static const char* const classes[] = {"below", "above"};
  (void)self;
  info->count = 500;
  info->task = SLUICE_CLASSIFICATION;
  info->class_count = 2;
  info->class_names = classes;
  return SLUICE_OK;
}

/* Runs on several threads at once. Fail with SLUICE_BAD_INPUT for a sample that cannot be read. */
static sluice_status read_sample(void* self, sluice_sample* sample) {
  static const int64_t labels[] = {0, 1};
  (void)self;
  float* point = sample->allocate(sample->self, 2 * sizeof(float));
  if (!point) return host->fail(SLUICE_FAILED, "out of memory");
  point[0] = (float)(sample->index * 37 % 101) / 101;
  point[1] = (float)(sample->index * 59 % 103) / 103;
  sample->input = (sluice_array){SLUICE_FLOAT32, 1, {2}, point};
  sample->target = (sluice_array){SLUICE_INT64, 0, {0}, &labels[point[1] > point[0]]};
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_dataset table = {.size = sizeof table, .describe = describe, .read = read_sample};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_DATASET,
                                       .name = "example",
                                       .help = "Points on either side of a line",
                                       .create = create};
  host = given;
  return &plugin;
}
