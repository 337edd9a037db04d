/* Samplers, since 1.2. A sampler chooses the samples of each training epoch, and their order. */
#ifndef SLUICE_SAMPLER_H
#define SLUICE_SAMPLER_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An epoch that is about to begin. Samples go by their position in the dataset. What a function here hands out is
 * borrowed until that function's next call, or until choose returns. */
typedef struct sluice_epoch {
  size_t size;
  void* self;
  int64_t number; /* from 0 */
  int64_t epochs; /* of the whole run */
  uint64_t seed;  /* depends on the run's seed and the epoch; all randomness must come from it, or from the run's */
  /* The training samples that have a label and are not discarded, in the order that they have without a sampler. */
  const int64_t* samples;
  int64_t sample_count;
  int64_t dataset_count; /* every position is below it */
  /* The classes in a sample's label, with the user's edits, ascending. There are none for amounts. The first
   * call for a sample reads it, unless the dataset lists its labels. [main] */
  sluice_status (*classes)(void* self, int64_t sample, const int64_t** classes, int64_t* count);
  /* `dataset_count` values: the latest that any rank has recorded in training for each sample, in a column of one
   * number for each. NaN stands for none, or none since an edit changed the label. [main] */
  sluice_status (*recorded)(void* self, const char* column, const double** values);
  /* Adds to the epoch. Each must be among `samples`, and may come any number of times. [main] */
  sluice_status (*add)(void* self, const int64_t* samples, int64_t count);
} sluice_epoch;

/* It only chooses which samples come and how often, and shuffles them. The host may then shuffle them in another way,
 * as it does for a dataset that is read in blocks. */
enum { SLUICE_SAMPLER_SHUFFLES = 1 };

typedef struct sluice_sampler {
  size_t size;
  /* Must add at least one sample. It is called once for each epoch, on rank 0 only. Checkpoints keep the choice, and
   * the host takes out samples that are discarded while the epoch runs. [main] */
  sluice_status (*choose)(void* self, const sluice_epoch* epoch);
  uint32_t flags;
} sluice_sampler;

#ifdef __cplusplus
}
#endif
#endif
