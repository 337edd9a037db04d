/* Extension "sluice.operators", revision 1: ATen's operators by name, recorded by autograd. */
#ifndef SLUICE_OPERATORS_H
#define SLUICE_OPERATORS_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_OPERATORS "sluice.operators"

typedef struct sluice_operator sluice_operator;

/* Lives as long as the process. */
typedef struct sluice_operator_info {
  size_t size;
  const char* name;   /* as it was resolved */
  const char* schema; /* "aten::relu(Tensor self) -> Tensor" */
  int32_t argument_count;
  int32_t result_count;
  uint64_t written; /* bit i is set if the schema says that argument i is written to */
} sluice_operator_info;

typedef struct sluice_operators {
  size_t size;
  /* Finds "aten::relu" or "aten::add.Tensor". The handle lives as long as the process, so resolve once. [any] */
  sluice_status (*resolve)(const char* name, const sluice_operator** op);
  const sluice_operator_info* (*describe)(const sluice_operator* op);
  /* Checks the arguments against the schema and adds its defaults. Keyword arguments come last. A number may stand
   * for a tensor, and an INT for a list of fixed length. Layouts and memory formats are ATen's own integers.
   * `results` has room for `result_count` values, which must be the schema's count. The caller owns every tensor in
   * them; the memory of a list is borrowed until this thread's next call. [any] */
  sluice_status (*call)(const sluice_operator* op, const sluice_value* arguments, int32_t argument_count,
                        sluice_value* results, int32_t result_count);
} sluice_operators;

#ifdef __cplusplus
}
#endif
#endif
