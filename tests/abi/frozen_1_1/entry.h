/* What the plugins in this folder share. Together they use the functions and structs that ABI 1.1 added. */
#ifndef ENTRY_H
#define ENTRY_H

#include <sluice/sluice.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(SLUICE_ABI_MINOR == 1, "these plugins are built against the frozen headers");

static const sluice_host* host;
static const sluice_tensors* tensors;
static const sluice_operators* operators;
static const sluice_graphs* graphs;

#define TRY(call)                           \
  do {                                      \
    const sluice_status status = (call);    \
    if (status != SLUICE_OK) return status; \
  } while (0)

#define ENTRY(...)                                                                                         \
  const sluice_plugin* sluice_plugin_entry(const sluice_host* given) {                                     \
    static const sluice_plugin plugin = {                                                                  \
        .size = sizeof plugin, .abi_major = 1, .abi_minor = 1, .help = "", .create = create, __VA_ARGS__}; \
    host = given;                                                                                          \
    tensors = host->extension(SLUICE_TENSORS, 1);                                                          \
    operators = host->extension(SLUICE_OPERATORS, 1);                                                      \
    graphs = host->extension(SLUICE_GRAPHS, 1);                                                            \
    return &plugin;                                                                                        \
  }

#endif
