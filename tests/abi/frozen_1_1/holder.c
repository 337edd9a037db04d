/* Records the logits late, each sample's length as an embedding, and the number of validation batches on all ranks. */
#include "entry.h"

static int64_t batches;

static sluice_status notify(void* self, const sluice_event* event) {
  (void)self;
  if (event->type == SLUICE_EVENT_HELD)
    return event->record(event->self, SLUICE_PER_SAMPLE, "late", event->output(event->self, "held"));
  if (event->type == SLUICE_EVENT_BATCH) {
    batches += !event->training;
    TRY(event->record(event->self, SLUICE_PER_EMBEDDING, "length", event->batch->slots[SLUICE_LENGTHS]));
    return event->hold(event->self, "held", event->output(event->self, "logits"));
  }
  const void* all = NULL;
  size_t bytes = 0;
  TRY(event->gather(event->self, &batches, sizeof batches, &all, &bytes));
  double sum = 0;
  for (size_t at = 0; at < bytes; at += sizeof batches) {
    memcpy(&batches, (const char*)all + at, sizeof batches);
    sum += (double)batches;
  }
  batches = 0;
  return event->record_array(event->self, SLUICE_PER_STEP, "batches", &(sluice_array){SLUICE_FLOAT64, 0, {0}, &sum});
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_listener table = {sizeof table, SLUICE_EVENT_BATCH | SLUICE_EVENT_HELD | SLUICE_EVENT_PASS_END,
                                        notify};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

ENTRY(.kind = SLUICE_KIND_SIGNAL, .name = "holder")
