/* An optimizer: an optimization that holds the optimizer seam. This one steps by the sign of the gradient. */
#include <sluice/sluice.h>

static const sluice_host* host;
static const sluice_tensors* tensors;
static const sluice_operators* operators;
static const sluice_operator *sign, *subtract;

static sluice_status step(void* self, const sluice_update* update) {
  (void)self;
  sluice_status status = SLUICE_OK;
  for (int64_t i = 0; i < update->count && status == SLUICE_OK; ++i) {
    const sluice_value gradient = {.type = SLUICE_VALUE_TENSOR, .as.tensor = update->gradients[i]};
    sluice_value arguments[] = {{.type = SLUICE_VALUE_TENSOR, .as.tensor = update->parameters[i]},
                                {0},
                                {.type = SLUICE_VALUE_FLOAT, .name = "alpha", .as.real = update->lr}};
    sluice_value updated = {0};
    status = operators->call(sign, &gradient, 1, &arguments[1], 1);
    if (status == SLUICE_OK) status = operators->call(subtract, arguments, 3, &updated, 1);
    tensors->release(arguments[1].as.tensor);
    tensors->release(updated.as.tensor);
  }
  return status;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  const sluice_optimizer_seam table = {sizeof table, NULL, step};
  (void)instance;
  if (operators->resolve("aten::sign", &sign) || operators->resolve("aten::sub_.Tensor", &subtract))
    return SLUICE_FAILED;
  return context->seams->replace(context->seams->self, SLUICE_SEAM_OPTIMIZER, &table);
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_OPTIMIZATION,
                                       .accuracy = SLUICE_APPROXIMATE,
                                       .name = "example",
                                       .help = "Steps by the sign of the gradient",
                                       .create = create};
  host = given;
  tensors = host->extension(SLUICE_TENSORS, 1);
  operators = host->extension(SLUICE_OPERATORS, 1);
  return &plugin;
}
