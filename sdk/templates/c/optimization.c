/* An optimization that holds the flush seam. It joins new rows to the last segment only while that is small. */
#include <sluice/sluice.h>

static sluice_status flush(void* self, const sluice_flush* pending) {
  int64_t* taken = self;
  __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED);
  const int64_t count = pending->segment_count;
  return pending->seal(pending->self, count > 0 && pending->segment_bytes[count - 1] < 1000000 ? 1 : 0);
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  /* The count of calls taken goes into the run's summary.json. */
  int64_t* taken = context->seams->counter(context->seams->self, NULL);
  const sluice_flush_seam table = {sizeof table, taken, flush};
  (void)instance;
  return context->seams->replace(context->seams->self, SLUICE_SEAM_FLUSH, &table);
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_OPTIMIZATION,
                                       .accuracy = SLUICE_IDENTICAL,
                                       .name = "example",
                                       .help = "Keeps segments at about a megabyte",
                                       .create = create};
  (void)given;
  return &plugin;
}
