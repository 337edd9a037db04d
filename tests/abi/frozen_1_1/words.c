/* Twelve rows of 1 to 3 tokens, and a scale. A row's class is its parity, but the last has no label. */
#include "entry.h"

static const int64_t tokens[2][3] = {{1, 2, 1}, {3, 2, 3}};
static const int64_t labels[12] = {0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
static int64_t expected_epoch;

static sluice_status describe(void* self, sluice_dataset_info* info) {
  static const char* const classes[] = {"even", "odd"};
  static const uint8_t unlabelled[12] = {[11] = 1};
  static const sluice_input inputs[] = {{.name = "tokens", .varies = 1, .padding = 0}, {.name = "scale"}};
  (void)self;
  info->count = 12;
  info->task = SLUICE_CLASSIFICATION;
  info->class_count = 2;
  info->class_names = classes;
  info->unlabelled = unlabelled;
  info->inputs = inputs;
  info->input_count = 2;
  return SLUICE_OK;
}

static sluice_status read_sample(void* self, sluice_sample* sample) {
  static const float scale = 0.5F;
  (void)self;
  if (sample->epoch != 0 && sample->epoch != expected_epoch) return host->fail(SLUICE_FAILED, "an unexpected epoch");
  sample->input = (sluice_array){SLUICE_INT64, 1, {1 + (sample->index % 3)}, tokens[sample->index % 2]};
  sample->more_inputs[0] = (sluice_array){SLUICE_FLOAT32, 1, {1}, &scale};
  sample->target = (sluice_array){SLUICE_INT64, 0, {0}, &labels[sample->index]};
  return SLUICE_OK;
}

/* WORDS_CHANGED makes it say that the label of row 4 has changed. */
static sluice_status identify(void* self, int64_t index, sluice_identity* identity) {
  (void)self;
  identity->target = &labels[index + (index == 4 && getenv("WORDS_CHANGED"))];
  identity->target_bytes = sizeof *labels;
  return SLUICE_OK;
}

static sluice_status write_copy(void* self, const sluice_cleaning* cleaning) {
  (void)self;
  char path[4096];
  snprintf(path, sizeof path, "%s/changes.txt", cleaning->folder);
  FILE* file = fopen(path, "w");
  if (!file) return host->fail(SLUICE_FAILED, "cannot write");
  for (int64_t i = 0; i < cleaning->change_count; ++i) {
    const sluice_change* change = cleaning->changes[i];
    fprintf(file, "%d %d %s\n", change->action, (int)change->index, change->class_count ? change->classes[0] : "-");
  }
  fclose(file);
  cleaning->name_path(cleaning->self, "path", "changes.txt");
  return SLUICE_OK;
}

static sluice_status expect(void* self, const int64_t* indices, int64_t count, int64_t epoch) {
  (void)self, (void)indices, (void)count;
  expected_epoch = epoch;
  return SLUICE_OK;
}

static sluice_status propose(const char* request, const char** answer) {
  *answer = strstr(request, ".words") == NULL
                ? ""
                : "{\"fit\": 9, \"notes\": [\"these are words\"], \"config\": {\"model\": \"summing\","
                  "\"signals\": [\"loss\", \"classification\"], \"data\": {\"train\": {\"plugin\": \"words\"}}}}";
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_dataset table = {sizeof table, describe, read_sample, NULL, NULL, identify, write_copy, expect};
  sluice_value mood;
  TRY(context->option(context->self, "mood", &mood));
  if (mood.type != SLUICE_VALUE_STRING) return host->fail(SLUICE_FAILED, "the model's suggestion has not arrived");
  instance->table = &table;
  return SLUICE_OK;
}

static const sluice_option options[] = {{sizeof *options, "mood", SLUICE_VALUE_NAME_OR_PATH, "null", ""}};

ENTRY(.kind = SLUICE_KIND_DATASET, .name = "words", .options = options, .option_count = 1, .propose = propose)
