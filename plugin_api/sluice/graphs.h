/* Extension "sluice.graphs", revision 1, and the "graph" seam; both since 1.1.
 *
 * A graph is a forward pass as a list of nodes. A model may build its own, which holds for every shape. For any other
 * static model the host records one for each shape. Optimizations rewrite a graph by fusing some of its nodes. */
#ifndef SLUICE_GRAPHS_H
#define SLUICE_GRAPHS_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_GRAPHS "sluice.graphs"

typedef struct sluice_graph sluice_graph;

enum { SLUICE_LITERAL = -1, SLUICE_LIST = -2 };

typedef struct sluice_argument {
  int64_t source;       /* the number of the earlier node whose value it is, or SLUICE_LITERAL or SLUICE_LIST */
  sluice_value literal; /* never a tensor. Its `name` is the keyword, for any source */
  const struct sluice_argument* items;
  int64_t item_count;
} sluice_argument;

enum {
  SLUICE_NODE_NO_GRADIENTS = 1, /* it runs with grad mode off */
  /* The host works out the rest before the first rewrite. */
  SLUICE_NODE_RANDOM = 2,  /* it draws random numbers */
  SLUICE_NODE_WRITES = 4,  /* it writes to an argument, running statistics included */
  SLUICE_NODE_WRITTEN = 8, /* some node may write to its value's memory, through a view too */
  SLUICE_NODE_FUSED = 16   /* it is a member of a fusion */
};

/* Nodes are numbered from 0 as they are added. `name` is one of:
 *   an operator         such as "aten::add.Tensor". The host puts its arguments in the schema's order, with defaults
 *   "input", "targets"  the next of the tensors that `run` is given; plugins/libraries/dataflow has its arguments
 *   "constant"          `tensor`, such as a parameter
 *   "getitem"           of a node with several results: that node, and a place
 *   "output"            hands its one argument to the pass, under the name `label`. Outputs come last
 *   arithmetic on sizes, under the names of Python's operator module; docs/models.md lists them */
typedef struct sluice_node {
  size_t size;
  const char* name;
  const sluice_argument* arguments;
  int32_t argument_count;
  uint32_t flags;
  const char* label; /* an output's name, or the layer whose activation this is, or NULL */
  sluice_tensor* tensor;
  const int64_t* readers; /* set by the host: the nodes that read its value, once for each time that they do */
  int64_t reader_count;
} sluice_node;

/* One call in place of several nodes. It goes through the "operator" seam under its own name. */
typedef struct sluice_fusion {
  size_t size;
  void* self;
  const char* name; /* "fused::" and a word, such as the main operator's */
  /* An earlier fusion with all its members among them stays, for calls that this one declines. One with only some of
   * them is undone. */
  const int64_t* members;
  int64_t member_count;
  /* Literals, and what the members read from other nodes. */
  const sluice_argument* arguments;
  int64_t argument_count;
  /* The members whose values it gives, which must be tensors. */
  const int64_t* results;
  int64_t result_count;
  /* Stores a new tensor for each result, and updates any running statistics. Shapes and types may differ from call to
   * call. To decline one, leave `results` as they are: the members then run. [main] */
  sluice_status (*call)(void* self, const sluice_value* arguments, sluice_value* results);
  /* Optional. What the members gave, borrowed, after a call that was declined. [main] */
  sluice_status (*observe)(void* self, sluice_tensor* const* results);
  /* Called exactly once, perhaps after the plugin's instance has been destroyed. [main] */
  void (*release)(void* self);
} sluice_fusion;

/* All of them: [main] */
typedef struct sluice_graphs {
  size_t size;
  sluice_status (*create)(sluice_graph** graph);
  void (*release)(sluice_graph* graph);
  /* Copies the node. Not after the graph has run. */
  sluice_status (*add)(sluice_graph* graph, const sluice_node* node);
  int64_t (*count)(const sluice_graph* graph);
  /* Borrowed from the graph; NULL if there is no such node. */
  const sluice_node* (*node)(const sluice_graph* graph, int64_t number);
  /* Runs it, with layers and outputs going to `pass`. The first run puts it through the seam. */
  sluice_status (*run)(sluice_graph* graph, sluice_tensor* const* inputs, int64_t input_count, const sluice_pass* pass);
  /* Takes `fusion->self`. Leaves `*done` 0 if the model could tell the difference: another node needs a value that is
   * not among the results, or a write or a random draw would change places with something that depends on it. */
  sluice_status (*fuse)(sluice_graph* graph, const sluice_fusion* fusion, int32_t* done);
} sluice_graphs;

/* Why a forward pass runs without any fusion. */
enum {
  SLUICE_UNFUSED_NOT_STATIC = 0, /* the model has no graph, and none can be recorded */
  SLUICE_UNFUSED_WATCHED = 1,    /* a signal wants the very activations that fusing leaves out */
  SLUICE_UNFUSED_VARYING = 2     /* the model has no graph, and most batches would need a recording of their own */
};

/* Default: rewrites nothing. A wrapper calls `next` first, so a higher order rewrites later. */
#define SLUICE_SEAM_GRAPH "graph"
typedef struct sluice_graph_seam {
  size_t size;
  void* self;
  /* Once for each graph, which is borrowed. `flags` are those of the pass that it is about to run for. [main] */
  sluice_status (*rewrite)(void* self, sluice_graph* graph, uint32_t flags);
  /* Tells of a pass, other than a rehearsal, that runs without fusions. [main] */
  sluice_status (*unfused)(void* self, int32_t why);
} sluice_graph_seam;

#ifdef __cplusplus
}
#endif
#endif
