/* Runs -relu(-x) as one call, and declines every second one. */
#include "entry.h"

static const sluice_graph_seam* next;
static const sluice_operator* clamp_max;
static int64_t *taken, *declined;

static sluice_status call(void* self, const sluice_value* arguments, sluice_value* results) {
  (void)self;
  if (*taken > *declined) return SLUICE_OK;
  ++*taken;
  const sluice_value bounded[] = {arguments[0], {.type = SLUICE_VALUE_INT, .as.integer = 0}};
  return operators->call(clamp_max, bounded, 2, results, 1);
}

static sluice_status observe(void* self, sluice_tensor* const* results) {
  (void)self;
  *declined += results[0] != NULL;
  return SLUICE_OK;
}

static sluice_status rewrite(void* self, sluice_graph* graph, uint32_t flags) {
  (void)self;
  TRY(next->rewrite(next->self, graph, flags));
  for (int64_t number = 0; number < graphs->count(graph); ++number) {
    const sluice_node* relu = graphs->node(graph, number);
    if (strcmp(relu->name, "aten::relu") != 0 || relu->reader_count != 1) continue;
    const int64_t members[] = {relu->arguments[0].source, number, relu->readers[0]};
    const sluice_node *before = graphs->node(graph, members[0]), *after = graphs->node(graph, members[2]);
    if (strcmp(before->name, "aten::neg") != 0 || strcmp(after->name, "aten::neg") != 0) continue;
    const sluice_fusion fusion = {sizeof fusion, NULL, "fused::cap", members, 3,   before->arguments, 1,
                                  members + 2,   1,    call,         observe, free};
    int32_t done = 0;
    TRY(graphs->fuse(graph, &fusion, &done));
  }
  return SLUICE_OK;
}

static sluice_status unfused(void* self, int32_t why) {
  (void)self;
  return next->unfused(next->self, why);
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_graph_seam table = {sizeof table, NULL, rewrite, unfused};
  const sluice_seam_binder* seams = context->seams;
  (void)instance;
  taken = seams->counter(seams->self, NULL);
  declined = seams->counter(seams->self, "its turn");
  TRY(operators->resolve("aten::clamp_max", &clamp_max));
  return seams->wrap(seams->self, SLUICE_SEAM_GRAPH, &table, SLUICE_ORDER_KERNEL, (const void**)&next);
}

ENTRY(.kind = SLUICE_KIND_OPTIMIZATION, .name = "fuser")
