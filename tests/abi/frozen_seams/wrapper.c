/* A 1.0 plugin that wraps all 13 seams. Where it is given a struct, it passes on a copy of the 1.0 size, so whatever
 * lies further in must cope with that. */
#include "counting.h"

static const sluice_stage_seam *next_worker, *next_transfer;
static const sluice_codec_seam* next_codec;
static const sluice_loader_seam* next_loader;
static const sluice_forward_seam* next_forward;
static const sluice_operator_seam* next_operator;
static const sluice_optimizer_seam* next_optimizer;
static const sluice_readback_seam* next_readback;
static const sluice_enqueue_seam* next_enqueue;
static const sluice_flush_seam* next_flush;
static const sluice_constants_seam* next_constants;
static const sluice_memory_seam* next_memory;
static const sluice_threads_seam* next_threads;

/* The first `size` bytes of a struct, on the heap, where the address sanitizer guards their end. */
static void* shortened(const void* given, size_t size, const char* if_longer) {
  if (*(const size_t*)given > size) count(if_longer);
  size_t* copy = memcpy(malloc(size), given, size);
  *copy = size;
  return copy;
}
#define SHORTENED(given) shortened(given, sizeof *(given), "longer " #given)

/* Loading */

static sluice_status encode(void* self, sluice_batch* batch) {
  (void)self;
  count("codec.encode");
  return next_codec->encode(next_codec->self, batch);
}

static sluice_status decode(void* self, sluice_batch* batch) {
  (void)self;
  count("codec.decode");
  return next_codec->decode(next_codec->self, batch);
}

static sluice_status attach_to_worker(void* self, sluice_stream* stream) {
  (void)self;
  const sluice_status status = next_worker->attach(next_worker->self, stream);
  count_batches(stream, "worker.attach");
  return status;
}

static sluice_status open_pass(void* self, const sluice_pipeline* pipeline, sluice_stream* stream) {
  (void)self;
  sluice_pipeline* own = SHORTENED(pipeline);
  const sluice_status status = next_loader->open(next_loader->self, own, stream);
  if (status == SLUICE_OK) {
    count_batches(stream, "loader.open")->owned = own;
  } else {
    free(own);
  }
  return status;
}

static sluice_status attach_transfer(void* self, sluice_stream* stream) {
  (void)self;
  const sluice_status status = next_transfer->attach(next_transfer->self, stream);
  count_batches(stream, "transfer.attach");
  return status;
}

/* Computing */

static sluice_status forward(void* self, const sluice_pass* pass) {
  (void)self;
  count("forward.forward");
  sluice_pass* own = SHORTENED(pass);
  const sluice_status status = next_forward->forward(next_forward->self, own);
  free(own);
  return status;
}

static sluice_status bind(void* self, const sluice_operator_info* op, sluice_kernel* kernel) {
  (void)self;
  count("operator.bind");
  /* Never freed: an operator's description lives as long as the process. */
  return next_operator->bind(next_operator->self, SHORTENED(op), kernel);
}

static sluice_status step(void* self, const sluice_update* update) {
  (void)self;
  count("optimizer.step");
  sluice_update* own = SHORTENED(update);
  const sluice_status status = next_optimizer->step(next_optimizer->self, own);
  free(own);
  return status;
}

static sluice_status get_constant(void* self, double value, sluice_dtype dtype, sluice_device device,
                                  sluice_tensor** tensor) {
  (void)self;
  count("constants.get");
  return next_constants->get(next_constants->self, value, dtype, device, tensor);
}

/* A block may outlive the run, and so the table that `next_memory` points at. */
static void (*_Atomic release_onwards)(void* block);

static void* allocate(void* self, size_t bytes) {
  (void)self;
  count("memory.allocate");
  release_onwards = next_memory->release;
  return next_memory->allocate(next_memory->self, bytes);
}

static void release(void* block) {
  count("memory.release");
  release_onwards(block);
}

static void parallel(void* self, int64_t tasks, sluice_task task, void* data) {
  (void)self;
  count("threads.parallel");
  next_threads->parallel(next_threads->self, tasks, task, data);
}

/* Recording */

static sluice_status submit(void* self, sluice_tensor* values, const sluice_readback_sink* sink) {
  (void)self;
  count("readback.submit");
  sluice_readback_sink* own = SHORTENED(sink);
  const sluice_status status = next_readback->submit(next_readback->self, values, own);
  free(own);
  return status;
}

static sluice_status drain(void* self, const sluice_readback_sink* sink) {
  (void)self;
  count("readback.drain");
  sluice_readback_sink* own = SHORTENED(sink);
  const sluice_status status = next_readback->drain(next_readback->self, own);
  free(own);
  return status;
}

static sluice_status enqueue(void* self, sluice_tensor* recorded, sluice_tensor** kept) {
  (void)self;
  count("enqueue.enqueue");
  return next_enqueue->enqueue(next_enqueue->self, recorded, kept);
}

static sluice_status settle(void* self) {
  (void)self;
  count("enqueue.settle");
  return next_enqueue->settle(next_enqueue->self);
}

static sluice_status flush_rows(void* self, const sluice_flush* flush) {
  (void)self;
  count("flush.flush");
  sluice_flush* own = SHORTENED(flush);
  const sluice_status status = next_flush->flush(next_flush->self, own);
  free(own);
  return status;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  sluice_value name = {0};
  sluice_value order = {0};
  if (context->option(context->self, "counts_as", &name) || context->option(context->self, "order", &order))
    return SLUICE_FAILED;
  static char counts_as[32];
  snprintf(counts_as, sizeof counts_as, "%s", name.as.string);
  *instance = (sluice_instance){.size = instance->size, .self = counts_as, .destroy = log_counts};

#define WRAP(seam, Table, next, ...)                                                           \
  context->seams->wrap(context->seams->self, seam, &(Table){sizeof(Table), NULL, __VA_ARGS__}, \
                       (int32_t)order.as.integer, (const void**)&(next))
  return WRAP(SLUICE_SEAM_WORKER, sluice_stage_seam, next_worker, attach_to_worker) ||
         WRAP(SLUICE_SEAM_CODEC, sluice_codec_seam, next_codec, encode, decode) ||
         WRAP(SLUICE_SEAM_LOADER, sluice_loader_seam, next_loader, open_pass) ||
         WRAP(SLUICE_SEAM_TRANSFER, sluice_stage_seam, next_transfer, attach_transfer) ||
         WRAP(SLUICE_SEAM_FORWARD, sluice_forward_seam, next_forward, forward) ||
         WRAP(SLUICE_SEAM_OPERATOR, sluice_operator_seam, next_operator, bind) ||
         WRAP(SLUICE_SEAM_OPTIMIZER, sluice_optimizer_seam, next_optimizer, step) ||
         WRAP(SLUICE_SEAM_READBACK, sluice_readback_seam, next_readback, submit, drain) ||
         WRAP(SLUICE_SEAM_ENQUEUE, sluice_enqueue_seam, next_enqueue, enqueue, settle) ||
         WRAP(SLUICE_SEAM_FLUSH, sluice_flush_seam, next_flush, flush_rows) ||
         WRAP(SLUICE_SEAM_CONSTANTS, sluice_constants_seam, next_constants, get_constant) ||
         WRAP(SLUICE_SEAM_MEMORY, sluice_memory_seam, next_memory, allocate, release) ||
         WRAP(SLUICE_SEAM_THREADS, sluice_threads_seam, next_threads, parallel);
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  /* The host finds the second option only if it steps by their 1.0 size. */
  static const sluice_option options[] = {
      {sizeof(sluice_option), "counts_as", SLUICE_VALUE_STRING, "\"wrapper\"", "Its name in the log"},
      {sizeof(sluice_option), "order", SLUICE_VALUE_INT, "2000", "Its place among the wrappers"}};
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_OPTIMIZATION,
                                       .accuracy = SLUICE_IDENTICAL,
                                       .name = "wrapper",
                                       .help = "Wraps every seam",
                                       .options = options,
                                       .option_count = 2,
                                       .create = create};
  host = given;
  return &plugin;
}
