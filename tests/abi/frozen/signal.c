/* A signal that records each sample's largest logit. */
#include <sluice/sluice.h>

static const sluice_host* host;
static const sluice_tensors* tensors;
static const sluice_operators* operators;
static const sluice_operator* amax;

static sluice_status notify(void* self, const sluice_event* event) {
  (void)self;
  sluice_tensor* logits = event->output(event->self, "logits");
  if (!logits) return host->fail(SLUICE_FAILED, "the model has no logits");
  const sluice_value arguments[] = {{.type = SLUICE_VALUE_TENSOR, .as.tensor = logits},
                                    {.type = SLUICE_VALUE_INT, .as.integer = 1}};
  sluice_value largest = {0};
  sluice_status status = operators->call(amax, arguments, 2, &largest, 1);
  if (status == SLUICE_OK) status = event->record(event->self, SLUICE_PER_SAMPLE, "largest_logit", largest.as.tensor);
  tensors->release(largest.as.tensor);
  return status;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_listener table = {sizeof table, SLUICE_EVENT_BATCH, notify};
  (void)context;
  instance->table = &table;
  return operators->resolve("aten::amax", &amax);
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_SIGNAL,
                                       .name = "example",
                                       .help = "Each sample's largest logit",
                                       .create = create};
  host = given;
  tensors = host->extension(SLUICE_TENSORS, 1);
  operators = host->extension(SLUICE_OPERATORS, 1);
  return &plugin;
}
