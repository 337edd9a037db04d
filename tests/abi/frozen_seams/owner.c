/* A 1.0 plugin that replaces all 13 seams, and gives the bits that the defaults give. */
#include "counting.h"

static const sluice_run* run;
static const sluice_tensors* tensors;
static const sluice_operators* operators;
static const sluice_autograd* autograd;
static const sluice_operator *to_device, *scalar_tensor, *fused_sgd;

static const sluice_device cpu = {SLUICE_CPU, 0};

static sluice_tensor_info describe(sluice_tensor* tensor) {
  sluice_tensor_info info = {.size = sizeof info};
  tensors->describe(tensor, &info);
  return info;
}

static int64_t element_count(const sluice_tensor_info* info) {
  int64_t elements = 1;
  for (int i = 0; i < info->rank; ++i) elements *= info->shape[i];
  return elements;
}

static sluice_status floats_like(const sluice_tensor_info* info, sluice_tensor** tensor) {
  return tensors->empty(SLUICE_FLOAT32, info->rank, info->shape, info->strides, cpu, 0, tensor);
}

static sluice_status copy_to(sluice_device device, sluice_tensor* tensor, sluice_tensor** copy) {
  const sluice_value arguments[] = {{.type = SLUICE_VALUE_TENSOR, .as.tensor = tensor},
                                    {.type = SLUICE_VALUE_DEVICE, .as.device = device},
                                    {.type = SLUICE_VALUE_DTYPE, .as.integer = describe(tensor).dtype}};
  sluice_value result = {0};
  const sluice_status status = operators->call(to_device, arguments, 3, &result, 1);
  *copy = result.as.tensor;
  return status;
}

/* Loading */

static sluice_status encode(void* self, sluice_batch* batch) {
  (void)self;
  count("codec.encode");
  const sluice_tensor_info bytes = describe(batch->slots[SLUICE_INPUTS]);
  if (bytes.dtype != SLUICE_UINT8) return SLUICE_OK;
  sluice_tensor* floats = NULL;
  if (floats_like(&bytes, &floats) != SLUICE_OK) return SLUICE_FAILED;
  float* values = describe(floats).data;
  for (int64_t i = 0; i < element_count(&bytes); ++i) values[i] = (float)((const uint8_t*)bytes.data)[i] / 255;
  tensors->release(batch->slots[SLUICE_INPUTS]);
  batch->slots[SLUICE_INPUTS] = floats;
  return SLUICE_OK;
}

static sluice_status decode(void* self, sluice_batch* batch) {
  (void)self;
  (void)batch;
  count("codec.decode");
  return SLUICE_OK;
}

static sluice_status attach_to_worker(void* self, sluice_stream* stream) {
  (void)self;
  count_batches(stream, "worker.attach");
  return SLUICE_OK;
}

static sluice_status open_pass(void* self, const sluice_pipeline* pipeline, sluice_stream* stream) {
  (void)self;
  count("loader.open");
  return pipeline->open_worker(pipeline->self, 0, 1, stream);
}

static sluice_status move_to_device(sluice_batch* batch) {
  for (int i = 0; i < SLUICE_DEVICE_SLOTS; ++i) {
    if (!batch->slots[i]) continue;
    sluice_tensor* moved = NULL;
    if (copy_to(run->device, batch->slots[i], &moved) != SLUICE_OK) return SLUICE_FAILED;
    tensors->release(batch->slots[i]);
    batch->slots[i] = moved;
  }
  return SLUICE_OK;
}

static sluice_status attach_transfer(void* self, sluice_stream* stream) {
  (void)self;
  count_batches(stream, "transfer.attach")->change = move_to_device;
  return SLUICE_OK;
}

/* Computing */

static sluice_status forward(void* self, const sluice_pass* pass) {
  (void)self;
  count("forward.forward");
  return run->model->table->forward(run->model->self, pass);
}

/* `values` where `input` is positive, and else 0: ReLU, and its gradient too. Both are dense and laid out alike. */
static sluice_status where_positive(sluice_tensor* input, sluice_tensor* values, sluice_tensor** result) {
  const sluice_tensor_info info = describe(input);
  if (floats_like(&info, result) != SLUICE_OK) return SLUICE_FAILED;
  const float* signs = info.data;
  const float* from = describe(values).data;
  float* into = describe(*result).data;
  for (int64_t i = 0; i < element_count(&info); ++i) into[i] = signs[i] > 0 ? from[i] : 0;
  return SLUICE_OK;
}

static sluice_status relu_backward(void* input, sluice_tensor* const* output_gradients, const uint8_t* wanted,
                                   sluice_tensor** input_gradients) {
  (void)wanted;
  count("backward.apply");
  return where_positive(input, output_gradients[0], input_gradients);
}

static void release_input(void* input) { tensors->release(input); }

static sluice_status relu(void* self, const sluice_value* arguments, sluice_value* results) {
  (void)self;
  sluice_tensor* input = arguments[0].as.tensor;
  results[0] = (sluice_value){.type = SLUICE_VALUE_TENSOR};
  if (where_positive(input, input, &results[0].as.tensor) != SLUICE_OK) return SLUICE_FAILED;
  const sluice_backward backward = {sizeof backward, tensors->retain(input), relu_backward, release_input};
  return autograd->attach(&input, 1, &results[0].as.tensor, 1, &backward);
}

static sluice_status bind(void* self, const sluice_operator_info* op, sluice_kernel* kernel) {
  (void)self;
  count("operator.bind");
  if (run->device.type == SLUICE_CPU && strcmp(op->name, "aten::relu") == 0) *kernel = (sluice_kernel){NULL, relu};
  return SLUICE_OK;
}

static sluice_status step(void* self, const sluice_update* update) {
  (void)self;
  count("optimizer.step");
  for (int64_t i = 0; i < update->count; ++i) {
    sluice_tensor* buffer = NULL;
    if (update->state(update->self, i, "momentum_buffer", &buffer) != SLUICE_OK) return SLUICE_FAILED;
    const sluice_value arguments[] = {{.type = SLUICE_VALUE_TENSORS, .count = 1, .as.tensors = &update->parameters[i]},
                                      {.type = SLUICE_VALUE_TENSORS, .count = 1, .as.tensors = &update->gradients[i]},
                                      {.type = SLUICE_VALUE_TENSORS, .count = 1, .as.tensors = &buffer},
                                      {.type = SLUICE_VALUE_FLOAT, .as.real = update->weight_decay},
                                      {.type = SLUICE_VALUE_FLOAT, .as.real = update->momentum},
                                      {.type = SLUICE_VALUE_FLOAT, .as.real = update->lr},
                                      {.type = SLUICE_VALUE_FLOAT, .name = "dampening"},
                                      {.type = SLUICE_VALUE_BOOL, .name = "nesterov", .as.integer = update->nesterov},
                                      {.type = SLUICE_VALUE_BOOL, .name = "maximize"},
                                      {.type = SLUICE_VALUE_BOOL, .name = "is_first_step"}};
    if (operators->call(fused_sgd, arguments, 10, NULL, 0) != SLUICE_OK) return SLUICE_FAILED;
  }
  return SLUICE_OK;
}

static sluice_status get_constant(void* self, double value, sluice_dtype dtype, sluice_device device,
                                  sluice_tensor** tensor) {
  (void)self;
  count("constants.get");
  const sluice_value arguments[] = {{.type = SLUICE_VALUE_FLOAT, .as.real = value},
                                    {.type = SLUICE_VALUE_DTYPE, .name = "dtype", .as.integer = dtype},
                                    {.type = SLUICE_VALUE_DEVICE, .name = "device", .as.device = device}};
  sluice_value result = {0};
  const sluice_status status = operators->call(scalar_tensor, arguments, 3, &result, 1);
  *tensor = result.as.tensor;
  return status;
}

static void* allocate(void* self, size_t bytes) {
  (void)self;
  count("memory.allocate");
  return aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void release(void* block) {
  count("memory.release");
  free(block);
}

static void parallel(void* self, int64_t tasks, sluice_task task, void* data) {
  (void)self;
  count("threads.parallel");
  for (int64_t i = tasks - 1; i >= 0; --i) task(data, i);
}

/* Recording */

static sluice_status submit(void* self, sluice_tensor* values, const sluice_readback_sink* sink) {
  (void)self;
  count("readback.submit");
  sluice_tensor* here = NULL;
  if (copy_to(cpu, values, &here) != SLUICE_OK) return SLUICE_FAILED;
  const sluice_tensor_info info = describe(here);
  const sluice_status status = sink->deliver(sink->self, info.data, info.shape[0]);
  tensors->release(here);
  return status;
}

static sluice_status drain(void* self, const sluice_readback_sink* sink) {
  (void)self;
  (void)sink;
  count("readback.drain");
  return SLUICE_OK;
}

static sluice_status enqueue(void* self, sluice_tensor* recorded, sluice_tensor** kept) {
  (void)self;
  count("enqueue.enqueue");
  return copy_to(cpu, recorded, kept);
}

static sluice_status settle(void* self) {
  (void)self;
  count("enqueue.settle");
  return SLUICE_OK;
}

static sluice_status flush(void* self, const sluice_flush* pending) {
  (void)self;
  count("flush.flush");
  return pending->seal(pending->self, 0);
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  run = context->run;
  if (strcmp(run->optimizer, "sgd") != 0) return host->fail(SLUICE_BAD_INPUT, "it knows only sgd with momentum");
  if (operators->resolve("aten::to.device", &to_device) || operators->resolve("aten::scalar_tensor", &scalar_tensor) ||
      operators->resolve("aten::_fused_sgd_", &fused_sgd))
    return SLUICE_FAILED;
  *instance = (sluice_instance){.size = instance->size, .self = "owner", .destroy = log_counts};

#define REPLACE(seam, Table, ...) \
  context->seams->replace(context->seams->self, seam, &(Table){sizeof(Table), NULL, __VA_ARGS__})
  return REPLACE(SLUICE_SEAM_WORKER, sluice_stage_seam, attach_to_worker) ||
         REPLACE(SLUICE_SEAM_CODEC, sluice_codec_seam, encode, decode) ||
         REPLACE(SLUICE_SEAM_LOADER, sluice_loader_seam, open_pass) ||
         REPLACE(SLUICE_SEAM_TRANSFER, sluice_stage_seam, attach_transfer) ||
         REPLACE(SLUICE_SEAM_FORWARD, sluice_forward_seam, forward) ||
         REPLACE(SLUICE_SEAM_OPERATOR, sluice_operator_seam, bind) ||
         REPLACE(SLUICE_SEAM_OPTIMIZER, sluice_optimizer_seam, step) ||
         REPLACE(SLUICE_SEAM_READBACK, sluice_readback_seam, submit, drain) ||
         REPLACE(SLUICE_SEAM_ENQUEUE, sluice_enqueue_seam, enqueue, settle) ||
         REPLACE(SLUICE_SEAM_FLUSH, sluice_flush_seam, flush) ||
         REPLACE(SLUICE_SEAM_CONSTANTS, sluice_constants_seam, get_constant) ||
         REPLACE(SLUICE_SEAM_MEMORY, sluice_memory_seam, allocate, release) ||
         REPLACE(SLUICE_SEAM_THREADS, sluice_threads_seam, parallel);
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_OPTIMIZATION,
                                       .accuracy = SLUICE_IDENTICAL,
                                       .name = "owner",
                                       .help = "Replaces every seam",
                                       .create = create};
  host = given;
  tensors = host->extension(SLUICE_TENSORS, 1);
  operators = host->extension(SLUICE_OPERATORS, 1);
  autograd = host->extension(SLUICE_AUTOGRAD, 1);
  return &plugin;
}
