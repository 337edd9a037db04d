/* A model for `words` that builds its own graph: logits = -relu(-(sum of the tokens' rows * scale)). */
#include "entry.h"

#define NODE(number) {.source = (number)}
#define INT(value)                                                                          \
  {                                                                                         \
    .source = SLUICE_LITERAL, .literal = {.type = SLUICE_VALUE_INT, .as.integer = (value) } \
  }
#define NONE {.source = SLUICE_LITERAL}
#define ADD(op, named, ...)                                                                   \
  TRY(graphs->add(graph,                                                                      \
                  &(sluice_node){sizeof(sluice_node), (op), (sluice_argument[]){__VA_ARGS__}, \
                                 sizeof((sluice_argument[]){__VA_ARGS__}) / sizeof(sluice_argument), 0, (named)}))

static sluice_status forward(void* self, const sluice_pass* pass) {
  sluice_tensor* const* slots = pass->batch->slots;
  sluice_tensor* const inputs[] = {slots[SLUICE_INPUTS], slots[SLUICE_MORE_INPUTS], slots[SLUICE_TARGETS]};
  return graphs->run(self, inputs, 3, pass);
}

static void destroy(void* self) { graphs->release(self); }

static sluice_status declare_rows(const sluice_model_builder* builder, sluice_tensor** rows) {
  static const int64_t shape[] = {4, 2};
  static const float values[] = {0, 0, -1, -2, -3, -2, -1, -1};
  sluice_tensor* initial = NULL;
  TRY(tensors->empty(SLUICE_FLOAT32, 2, shape, NULL, (sluice_device){SLUICE_CPU, 0}, 0, &initial));
  sluice_tensor_info info = {sizeof info};
  tensors->describe(initial, &info);
  memcpy(info.data, values, sizeof values);
  const sluice_status declared = builder->declare(builder->self, "rows", SLUICE_TRAINABLE, initial, rows);
  tensors->release(initial);
  return declared;
}

static sluice_status create(const sluice_context* context, sluice_instance* instance) {
  static const sluice_model table = {sizeof table, SLUICE_MODEL_NAMED_INPUTS | SLUICE_MODEL_RUNS_GRAPHS,
                                     "cross_entropy", forward};
  const sluice_data_view* data = context->run->data;
  if (data->input_count != 2 || strcmp(data->inputs[1].name, "scale") != 0 ||
      data->input_types[1].dtype != SLUICE_FLOAT32)
    return host->fail(SLUICE_BAD_INPUT, "it needs tokens and a scale");
  sluice_tensor* rows = NULL;
  sluice_graph* graph = NULL;
  TRY(declare_rows(context->model, &rows));
  TRY(graphs->create(&graph));
  TRY(graphs->add(graph, &(sluice_node){sizeof(sluice_node), "constant", .tensor = rows}));
  for (int i = 0; i < 3; ++i) TRY(graphs->add(graph, &(sluice_node){sizeof(sluice_node), i < 2 ? "input" : "targets"}));
  ADD("aten::embedding", NULL, NODE(0), NODE(1), INT(0));
  ADD("aten::sum.dim_IntList", NULL, NODE(4), {SLUICE_LIST, .items = (sluice_argument[]){INT(1)}, .item_count = 1});
  ADD("aten::mul.Tensor", NULL, NODE(5), NODE(2));
  ADD("aten::neg", NULL, NODE(6));
  ADD("aten::relu", NULL, NODE(7));
  ADD("aten::neg", NULL, NODE(8));
  ADD("aten::cross_entropy_loss", NULL, NODE(9), NODE(3), NONE, INT(0));
  ADD("output", "logits", NODE(9));
  ADD("output", "loss", NODE(10));
  instance->self = graph;
  instance->table = &table;
  instance->destroy = destroy;
  return SLUICE_OK;
}

static sluice_status suggest(const sluice_context* context, const char** json) {
  (void)context;
  *json = "{\"dataset\": {\"mood\": \"calm\"}}";
  return SLUICE_OK;
}

ENTRY(.kind = SLUICE_KIND_MODEL, .name = "summing", .suggest = suggest)
