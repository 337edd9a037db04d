/* Models. The host owns parameters, backward, the optimizer and checkpoints; a model declares and computes. */
#ifndef SLUICE_MODEL_H
#define SLUICE_MODEL_H

#include "data.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  SLUICE_TRAINABLE = 0,
  SLUICE_FROZEN = 1,
  SLUICE_BUFFER = 2,   /* state such as running statistics, saved with the weights */
  SLUICE_TRANSIENT = 3 /* a buffer that checkpoints keep and weights files leave out */
};

struct sluice_model_builder {
  size_t size;
  void* self;
  /* Registers a parameter or buffer under the name that PyTorch would use, and returns it on the run's device,
   * borrowed for the life of the instance. If `initial` is there already, it is used itself. Passing a returned
   * tensor as `initial` ties a second name to it. [main] */
  sluice_status (*declare)(void* self, const char* name, int32_t role, sluice_tensor* initial, sluice_tensor** tensor);
};

enum {
  SLUICE_PASS_TRAINING = 1,
  SLUICE_PASS_REHEARSAL = 2 /* the host undoes what this pass does to buffers and to the random state */
};

/* Since 1.2. For SLUICE_CHAT, "loss" is the mean over each sample's trained tokens, or 0 if it has none, and the host
 * weighs it by their number. No logits are handed over. These outputs stand for them, each [samples, length] and
 * without a gradient. An entry is about the target at the same place, as predicted from the tokens before that place,
 * and means nothing where the target is SLUICE_NO_LABEL. */
#define SLUICE_TOKEN_LOSS "token_loss"                     /* FLOAT32: the cross-entropy */
#define SLUICE_EXPECTED_TOKEN "expected"                   /* INT64: the likeliest token */
#define SLUICE_EXPECTED_PROBABILITY "expected_probability" /* FLOAT32: its probability */
#define SLUICE_TOKEN_ENTROPY "entropy"                     /* FLOAT32: the loss that the model itself expects there */

/* One forward pass. */
typedef struct sluice_pass {
  size_t size;
  void* self;
  uint32_t flags;
  const sluice_batch* batch;
  /* Hands over a result. "loss" is [samples], unreduced, and required when the batch has targets. By convention
   * "logits" is [samples, classes, ...], also for several labels, and "prediction" holds a regression's values. [main]
   */
  sluice_status (*output)(void* self, const char* name, sluice_tensor* tensor);
  /* Shows a layer's activation to signals. NULL when none is listening. [main] */
  sluice_status (*layer)(void* self, const char* name, sluice_tensor* activation);
} sluice_pass;

enum {
  /* For given shapes and flags, forward always makes the same operator calls. It reads only inputs, targets, declared
   * tensors and constants, and touches them through operators alone. Such a pass can be recorded and replayed. */
  SLUICE_MODEL_STATIC = 1,
  /* Since 1.1. It reads every input that the data has, at any length. Data with several inputs, or with one that
   * varies, is refused for a model without this flag. */
  SLUICE_MODEL_NAMED_INPUTS = 2,
  /* Since 1.1. As STATIC, except that it also reads the slots from SLUICE_MORE_INPUTS on. Such a model must leave
   * STATIC out, or an optimization built for 1.0 would take those inputs for constants. */
  SLUICE_MODEL_STATIC_WITH_NAMED_INPUTS = 4,
  /* Since 1.1. It runs graphs of its own (graphs.h), so the host records none. */
  SLUICE_MODEL_RUNS_GRAPHS = 8,
  /* Since 1.2. It takes targets of any length. Data whose targets vary is refused for a model without this flag. */
  SLUICE_MODEL_VARYING_TARGETS = 16,
  /* Since 1.2. Its weights only adapt a model that it loads by itself. A run then ends by calling write_folder too. */
  SLUICE_MODEL_ADAPTER = 32
};

typedef struct sluice_model {
  size_t size;
  uint32_t flags;
  const char* loss; /* its name, such as "cross_entropy" */
  /* [main] */
  sluice_status (*forward)(void* self, const sluice_pass* pass);
  /* Since 1.2, optional: fills an empty folder with what the model's own library loads. `weights` is a safetensors file
   * of the declared tensors. The host moves the folder into place afterwards, or removes it. [main] */
  sluice_status (*write_folder)(void* self, const char* weights, const char* folder);
} sluice_model;

#ifdef __cplusplus
}
#endif
#endif
