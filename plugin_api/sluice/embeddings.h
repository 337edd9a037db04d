/* Embeddings, since 1.1: what a model makes of each sample, which tells the host which samples are alike. */
#ifndef SLUICE_EMBEDDINGS_H
#define SLUICE_EMBEDDINGS_H

#include "listener.h"

/* The name of a model's output, [samples, width]. It is best taken before the layers that learn the labels. A model
 * need compute nothing for it: [samples, tokens, width] stands for the mean over each text's tokens, and any other
 * shape is flattened. */
#define SLUICE_EMBEDDING "embedding"

enum {
  /* For sluice_event.record, in BATCH: [samples, ...] for the table "embeddings". It has rows only for the batches that
   * record into it, so its wide columns cost nothing in the other epochs. The host reads "embedding", INT16
   * [samples, width], times "scale", FLOAT32 [samples].
   *
   * In START, the event's `value` is the first whole epoch since the run has lacked these rows, or since its data has
   * changed. It stays the same on a resume. */
  SLUICE_PER_EMBEDDING = 3,
  /* Since 1.2. Likewise [instances, ...] for the table "instance_embeddings", whose "embedding" is INT8. */
  SLUICE_PER_INSTANCE_EMBEDDING = 5
};

#endif
