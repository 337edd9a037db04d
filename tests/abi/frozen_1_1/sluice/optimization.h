/* Optimizations, and the seams at which they take over part of the step. */
#ifndef SLUICE_OPTIMIZATION_H
#define SLUICE_OPTIMIZATION_H

#include "devices.h"
#include "model.h"
#include "operators.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every seam's table starts with `size` and `self`, and has a plain default in the host. Seams are bound once, before
 * the first step. The binder copies the tables that it is given. */
struct sluice_seam_binder {
  size_t size;
  void* self;
  /* Takes the default's place. A second owner is a start-up error. [main] */
  sluice_status (*replace)(void* self, const char* seam, const void* table);
  /* Goes around the owner. `*next` is what to call onwards; it is filled in once every plugin has been created.
   * Wrappers with a higher `order` are further out; equal ones go by plugin name. [main] */
  sluice_status (*wrap)(void* self, const char* seam, const void* table, int32_t order, const void** next);
  /* Says why the plugin cannot help in this run. None of its seams are then bound. [main] */
  void (*inactive)(void* self, const char* reason);
  /* Since 1.1. A count that goes into the run's summary: of the calls that the plugin took if `passed_on_because` is
   * NULL, else of those that it passed on for that reason, such as "not float32". It starts at 0 and outlives the
   * instance. Add to it atomically, from any thread. [main] */
  int64_t* (*counter)(void* self, const char* passed_on_because);
};

/* Since 1.1. The `order` of the bundled wrappers, from the inside out. Yours may take one, or a number in between. */
enum {
  SLUICE_ORDER_KERNEL = 0,      /* "operator": computes the result itself. Also the default on every other seam */
  SLUICE_ORDER_PRECISION = 5,   /* "operator": changes the arguments' types, then calls onwards */
  SLUICE_ORDER_LAYOUT = 10,     /* "operator": changes their order in memory, then calls onwards */
  SLUICE_ORDER_RECORDER = 1000, /* "operator": sees each call as the model made it */
  SLUICE_ORDER_CACHE = 50,      /* "graph", "forward": sees the other passes' fusions, and each part of a batch */
  SLUICE_ORDER_SPLITTING = 200, /* "forward": runs a batch in parts */
  SLUICE_ORDER_PINNING = 100    /* "worker": pins the finished batch, so stages that change it go inside */
};

/* Batches, pulled by one thread at a time. Whoever holds a stream calls release once. */
typedef struct sluice_stream {
  void* self;
  /* Moves the next batch into the empty `batch`, or sets `*ended`. */
  sluice_status (*next)(void* self, sluice_batch* batch, int32_t* ended);
  void (*release)(void* self);
} sluice_stream;

/* How batches travel. Default: encode turns bytes into value / 255, and decode does nothing. */
#define SLUICE_SEAM_CODEC "codec"
typedef struct sluice_codec_seam {
  size_t size;
  void* self;
  sluice_status (*encode)(void* self, sluice_batch* batch); /* after collation [worker] */
  sluice_status (*decode)(void* self, sluice_batch* batch); /* on the device [main] */
} sluice_codec_seam;

/* Two seams put a stage around a stream. `attach` takes *stream and leaves a stream there, on failure too.
 * "worker": as a worker starts, after encode. Default: no stage. [worker]
 * "transfer": moves the device slots to the device. Default: blocking copies. [main] */
#define SLUICE_SEAM_WORKER "worker"
#define SLUICE_SEAM_TRANSFER "transfer"
typedef struct sluice_stage_seam {
  size_t size;
  void* self;
  sluice_status (*attach)(void* self, sluice_stream* stream);
} sluice_stage_seam;

/* One pass over a split. Valid until the stream that was opened from it is released. */
typedef struct sluice_pipeline {
  size_t size;
  void* self;
  int32_t max_workers; /* 1 for a dataset that cannot be replicated */
  /* The finished pipeline for batches worker, worker + workers, ... Call it on the thread that will pull. [worker] */
  sluice_status (*open_worker)(void* self, int32_t worker, int32_t workers, sluice_stream* stream);
} sluice_pipeline;

/* Delivers a pass's batches in order. Default: one worker, pulled on demand. */
#define SLUICE_SEAM_LOADER "loader"
typedef struct sluice_loader_seam {
  size_t size;
  void* self;
  sluice_status (*open)(void* self, const sluice_pipeline* pipeline, sluice_stream* stream); /* [main] */
} sluice_loader_seam;

/* Runs a forward pass. Default: calls the model. */
#define SLUICE_SEAM_FORWARD "forward"
typedef struct sluice_forward_seam {
  size_t size;
  void* self;
  sluice_status (*forward)(void* self, const sluice_pass* pass); /* [main] */
} sluice_forward_seam;

typedef struct sluice_kernel {
  void* self;
  /* As sluice_operators.call, with every argument present and in the schema's order. [any] */
  sluice_status (*call)(void* self, const sluice_value* arguments, sluice_value* results);
} sluice_kernel;

/* Chooses what runs when a plugin calls an operator. Default: ATen's dispatcher. A wrapper lets `next` bind first,
 * then keeps the kernel that it finds to fall back on. */
#define SLUICE_SEAM_OPERATOR "operator"
typedef struct sluice_operator_seam {
  size_t size;
  void* self;
  /* Called once per operator, one call at a time, with ATen's kernel in `*kernel`. Must call no operator. [any] */
  sluice_status (*bind)(void* self, const sluice_operator_info* op, sluice_kernel* kernel);
} sluice_operator_seam;

/* One update of the parameters that have a gradient. */
typedef struct sluice_update {
  size_t size;
  void* self;
  int64_t count;
  sluice_tensor* const* parameters;
  sluice_tensor* const* gradients;
  const int64_t* steps; /* how often each has been updated, this time included */
  double lr;            /* after the schedule */
  double weight_decay;
  double momentum;
  double beta1;
  double beta2;
  double eps;
  int32_t nesterov;
  /* Named state of parameter i, borrowed: zeros shaped and laid out like it at first, kept in checkpoints. The default
   * uses PyTorch's names: "momentum_buffer", "exp_avg", "exp_avg_sq". [main] */
  sluice_status (*state)(void* self, int64_t i, const char* name, sluice_tensor** tensor);
} sluice_update;

/* Default: ATen's fused kernel for sluice_run.optimizer. */
#define SLUICE_SEAM_OPTIMIZER "optimizer"
typedef struct sluice_optimizer_seam {
  size_t size;
  void* self;
  sluice_status (*step)(void* self, const sluice_update* update); /* [main] */
} sluice_optimizer_seam;

typedef struct sluice_readback_sink {
  size_t size;
  void* self;
  /* Delivers the numbers of the oldest step that is still out. [main] */
  sluice_status (*deliver)(void* self, const float* values, int64_t count);
} sluice_readback_sink;

/* Brings each step's losses and metrics to the CPU, in order. Default: at once. */
#define SLUICE_SEAM_READBACK "readback"
typedef struct sluice_readback_seam {
  size_t size;
  void* self;
  /* `values` is FLOAT32 of rank 1, and may be retained. [main] */
  sluice_status (*submit)(void* self, sluice_tensor* values, const sluice_readback_sink* sink);
  /* Delivers all that is still out. [main] */
  sluice_status (*drain)(void* self, const sluice_readback_sink* sink);
} sluice_readback_seam;

/* Holds recorded device tensors until the flush. Default: leaves them where they are. */
#define SLUICE_SEAM_ENQUEUE "enqueue"
typedef struct sluice_enqueue_seam {
  size_t size;
  void* self;
  /* Returns the tensor to keep in place of `recorded`. The host does not read it before settle. [main] */
  sluice_status (*enqueue)(void* self, sluice_tensor* recorded, sluice_tensor** kept);
  sluice_status (*settle)(void* self); /* [main] */
} sluice_enqueue_seam;

/* New rows, and the segments that this rank has sealed since it started, oldest first. */
typedef struct sluice_flush {
  size_t size;
  void* self;
  int64_t segment_count;
  const int64_t* segment_flushes; /* how many flushes each one holds */
  const int64_t* segment_bytes;
  /* Commits one segment that holds the last `absorbed` segments, which it replaces, and the new rows. [writer] */
  sluice_status (*seal)(void* self, int64_t absorbed);
} sluice_flush;

/* Commits new rows by calling seal once. Default: joins segments that hold equally many flushes. */
#define SLUICE_SEAM_FLUSH "flush"
typedef struct sluice_flush_seam {
  size_t size;
  void* self;
  sluice_status (*flush)(void* self, const sluice_flush* flush); /* [writer] */
} sluice_flush_seam;

/* Serves sluice_tensors.constant. Default: builds the tensor on each request. */
#define SLUICE_SEAM_CONSTANTS "constants"
typedef struct sluice_constants_seam {
  size_t size;
  void* self;
  /* [main] */
  sluice_status (*get)(void* self, double value, sluice_dtype dtype, sluice_device device, sluice_tensor** tensor);
} sluice_constants_seam;

/* Memory for CPU tensors. Default: LibTorch's allocator. Tensors may outlive the instance, so release has no self. */
#define SLUICE_SEAM_MEMORY "memory"
typedef struct sluice_memory_seam {
  size_t size;
  void* self;
  void* (*allocate)(void* self, size_t bytes); /* aligned to 64; NULL if there is none [any] */
  void (*release)(void* block);                /* [any] */
} sluice_memory_seam;

/* Serves sluice_devices.parallel. Default: LibTorch's threads, each with an equal run of tasks. */
#define SLUICE_SEAM_THREADS "threads"
typedef struct sluice_threads_seam {
  size_t size;
  void* self;
  void (*parallel)(void* self, int64_t count, sluice_task task, void* data); /* [any] */
} sluice_threads_seam;

#ifdef __cplusplus
}
#endif
#endif
