/* A logger that prints the validation metrics as JSON lines. */
#include <sluice/sluice.h>
#include <stdio.h>
#include <string.h>

static const sluice_host* host;

static sluice_status notify(void* self, const sluice_event* event) {
  (void)self;
  if (strcmp(event->split, "val") != 0) return SLUICE_OK;
  const int written = printf("{\"epoch\": %ld, \"%s\": %g}\n", (long)event->epoch, event->name, event->value);
  return written < 0 ? host->fail(SLUICE_FAILED, "the output cannot be written") : SLUICE_OK;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_listener table = {sizeof table, SLUICE_EVENT_METRIC, notify};
  (void)context;
  instance->table = &table;
  return SLUICE_OK;
}

const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {
  static const sluice_plugin plugin = {.size = sizeof plugin,
                                       .abi_major = SLUICE_ABI_MAJOR,
                                       .abi_minor = SLUICE_ABI_MINOR,
                                       .kind = SLUICE_KIND_LOGGER,
                                       .name = "example",
                                       .help = "Prints the validation metrics as JSON lines",
                                       .create = create};
  host = given;
  return &plugin;
}
