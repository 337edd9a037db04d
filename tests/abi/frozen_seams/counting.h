/* What the owner and the wrapper of every seam share: a count of the calls of each function, which they log as they are
 * destroyed, and a stream that counts its batches. Like them, this file knows only ABI 1.0. */
#ifndef COUNTING_H
#define COUNTING_H

#include <sluice/sluice.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(SLUICE_ABI_MINOR == 0, "these plugins are built against the frozen headers");

static const sluice_host* host;

enum { MAX_COUNTS = 32 };
static struct {
  const char* _Atomic name;
  atomic_long calls;
} counts[MAX_COUNTS];

/* `name` must be a literal. Any thread may call this. */
static inline void count(const char* name) {
  for (int i = 0; i < MAX_COUNTS; ++i) {
    const char* holder = NULL;
    if (atomic_compare_exchange_strong(&counts[i].name, &holder, name) || strcmp(holder, name) == 0) {
      ++counts[i].calls;
      return;
    }
  }
  abort();
}

static inline void log_counts(void* plugin_name) {
  for (int i = 0; i < MAX_COUNTS && counts[i].name; ++i) {
    char line[128];
    snprintf(line, sizeof line, "%s counted %s: %ld", (const char*)plugin_name, counts[i].name, (long)counts[i].calls);
    host->log(SLUICE_LOG_INFO, line);
  }
}

typedef struct counted_stream {
  sluice_stream inner;
  const char* name;
  sluice_status (*change)(sluice_batch* batch); /* optional */
  void* owned;                                  /* optional: freed after the inner stream */
} counted_stream;

static inline sluice_status next_counted(void* self, sluice_batch* batch, int32_t* ended) {
  const counted_stream* stream = self;
  const sluice_status status = stream->inner.next(stream->inner.self, batch, ended);
  if (status != SLUICE_OK || *ended) return status;
  count(stream->name);
  return stream->change ? stream->change(batch) : SLUICE_OK;
}

static inline void release_counted(void* self) {
  counted_stream* stream = self;
  stream->inner.release(stream->inner.self);
  free(stream->owned);
  free(stream);
}

/* Puts a stage around `*stream`, and returns it so that its optional parts can be set. */
static inline counted_stream* count_batches(sluice_stream* stream, const char* name) {
  counted_stream* counted = malloc(sizeof *counted);
  *counted = (counted_stream){.inner = *stream, .name = name};
  *stream = (sluice_stream){counted, next_counted, release_counted};
  return counted;
}

#endif
