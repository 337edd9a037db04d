/* A linear classifier. The host owns the parameters, backward and the optimizer. */
#include <sluice/sluice.h>
#include <stdlib.h>

#define TENSOR(handle) {.type = SLUICE_VALUE_TENSOR, .as.tensor = (handle)}
#define INT(value) {.type = SLUICE_VALUE_INT, .as.integer = (value)}
/* Once `status` is a failure, further calls do nothing. */
#define CALL(op, ...) \
  call(&status, op, (sluice_value[]){__VA_ARGS__}, sizeof((sluice_value[]){__VA_ARGS__}) / sizeof(sluice_value))

static const sluice_host* host;
static const sluice_tensors* tensors;
static const sluice_operators* operators;
static const sluice_operator *zero, *flatten, *linear, *cross_entropy;

typedef struct {
  sluice_tensor* weight;
  sluice_tensor* bias;
} Model;

static sluice_tensor* call(sluice_status* status, const sluice_operator* op, const sluice_value* arguments,
                           size_t count) {
  sluice_value result = {0};
  if (*status == SLUICE_OK) *status = operators->call(op, arguments, (int32_t)count, &result, 1);
  return result.as.tensor;
}

static sluice_status forward(void* self, const sluice_pass* pass) {
  const Model* model = self;
  sluice_tensor* targets = pass->batch->slots[SLUICE_TARGETS];
  sluice_status status = SLUICE_OK;
  sluice_tensor* x = CALL(flatten, TENSOR(pass->batch->slots[SLUICE_INPUTS]), INT(1));
  sluice_tensor* logits = CALL(linear, TENSOR(x), TENSOR(model->weight), TENSOR(model->bias));
  sluice_tensor* loss =
      targets ? CALL(cross_entropy, TENSOR(logits), TENSOR(targets), TENSOR(NULL), INT(0) /* unreduced */) : NULL;
  if (status == SLUICE_OK) status = pass->output(pass->self, "logits", logits);
  if (status == SLUICE_OK && loss) status = pass->output(pass->self, "loss", loss);
  tensors->release(x);
  tensors->release(logits);
  tensors->release(loss);
  return status;
}

static sluice_status declare_zeros(const sluice_model_builder* builder, const char* name, int32_t rank,
                                   const int64_t* shape, sluice_tensor** declared) {
  sluice_tensor* initial = NULL;
  sluice_status status = tensors->empty(SLUICE_FLOAT32, rank, shape, NULL, (sluice_device){SLUICE_CPU, 0}, 0, &initial);
  tensors->release(CALL(zero, TENSOR(initial)));
  if (status == SLUICE_OK) status = builder->declare(builder->self, name, SLUICE_TRAINABLE, initial, declared);
  tensors->release(initial);
  return status;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_model table = {sizeof table, SLUICE_MODEL_STATIC, "cross_entropy", forward, NULL};
  const sluice_data_view* data = context->run->data;
  if (data->task != SLUICE_CLASSIFICATION) return host->fail(SLUICE_BAD_INPUT, "it needs a class for each sample");
  int64_t shape[] = {data->class_count, 1};
  for (int i = 0; i < data->input.rank; ++i) shape[1] *= data->input.shape[i];

  Model model;
  if (operators->resolve("aten::zero_", &zero) || operators->resolve("aten::flatten.using_ints", &flatten) ||
      operators->resolve("aten::linear", &linear) || operators->resolve("aten::cross_entropy_loss", &cross_entropy) ||
      declare_zeros(context->model, "weight", 2, shape, &model.weight) ||
      declare_zeros(context->model, "bias", 1, shape, &model.bias)) {
    return SLUICE_FAILED;
  }
  instance->self = malloc(sizeof model);
  if (!instance->self) return host->fail(SLUICE_FAILED, "out of memory");
  *(Model*)instance->self = model;
  instance->table = &table;
  instance->destroy = free;
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_MODEL,
                                       .name = "example",
                                       .help = "A linear classifier",
                                       .create = create};
  host = given;
  tensors = host->extension(SLUICE_TENSORS, 1);
  operators = host->extension(SLUICE_OPERATORS, 1);
  return &plugin;
}
