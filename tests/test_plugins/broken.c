/* A signal with one fault, which the variable FAULT chooses. */
#include <signal.h>
#include <sluice/sluice.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const sluice_host* host;

static int has(const char* fault) {
  const char* chosen = getenv("FAULT");
  return chosen && strcmp(chosen, fault) == 0;
}

__attribute__((destructor)) static void say_farewell(void) {
  if (has("farewell")) (void)fputs("farewell\n", stderr);
}

#ifdef UNRESOLVED
void function_that_is_nowhere(void);
#endif

static sluice_status notify(void* self, const sluice_event* event) {
#ifdef UNRESOLVED
  function_that_is_nowhere();
#endif
  const sluice_tensors* tensors = host->extension(SLUICE_TENSORS, 1);
  if (has("crash")) abort();
  if (has("hang")) pause();
  if (has("leak")) tensors->retain(event->output(event->self, "loss"));
  if (has("fail")) return host->fail(SLUICE_FAILED, "nothing works");
  const sluice_array batches = {SLUICE_INT64, 0, {0}, self};
  *(int64_t*)self += event->training;
  return event->record_array(event->self, SLUICE_PER_STEP, "batches", &batches);
}

static sluice_status save(void* self, const void** bytes, size_t* count) {
  *bytes = self;
  *count = sizeof(int64_t);
  return SLUICE_OK;
}

static sluice_status load(void* self, const void* bytes, size_t count) {
  if (!has("state")) memcpy(self, bytes, count);
  return SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static sluice_listener table = {sizeof table, SLUICE_EVENT_BATCH, notify};
  (void)context;
  if (has("table_size")) table.size = sizeof(size_t);
  *instance = (sluice_instance){instance->size, calloc(1, sizeof(int64_t)), &table, free, save, load};
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static sluice_plugin plugin = {sizeof plugin,      SLUICE_ABI_MAJOR, SLUICE_ABI_MINOR,
                                 SLUICE_KIND_SIGNAL, .name = "broken", .create = create};
  host = given;
  if (has("major")) ++plugin.abi_major;
  if (has("minor")) ++plugin.abi_minor;
  if (has("plugin_size")) plugin.size = offsetof(sluice_plugin, create);
  if (has("plugin_too_long")) plugin.size += sizeof(void*);
  if (has("fingerprint")) plugin.fingerprint = "LibTorch 1.0.0";
  return &plugin;
}
