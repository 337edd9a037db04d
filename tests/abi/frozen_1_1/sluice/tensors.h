/* Extension "sluice.tensors", revision 1: what can be done with a tensor that is no operator. */
#ifndef SLUICE_TENSORS_H
#define SLUICE_TENSORS_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_TENSORS "sluice.tensors"

/* Borrowed from the tensor, until it is released or reshaped in place. */
typedef struct sluice_tensor_info {
  size_t size;
  sluice_dtype dtype;
  int32_t rank;
  sluice_device device;
  const int64_t* shape;
  const int64_t* strides; /* in elements */
  void* data;             /* the first element; an address on `device` */
  int32_t requires_grad;
} sluice_tensor_info;

enum { SLUICE_PINNED = 1 /* host memory from which the run's device can copy without blocking */ };

struct DLManagedTensor;

typedef struct sluice_tensors {
  size_t size;
  /* Adds a reference and returns the same handle. Both accept NULL. [any] */
  sluice_tensor* (*retain)(sluice_tensor* tensor);
  void (*release)(sluice_tensor* tensor);
  /* Fills in `info`, whose size the caller has set. [any] */
  void (*describe)(sluice_tensor* tensor, sluice_tensor_info* info);
  /* An uninitialized tensor. NULL `strides` mean row-major. [any] */
  sluice_status (*empty)(sluice_dtype dtype, int32_t rank, const int64_t* shape, const int64_t* strides,
                         sluice_device device, uint32_t flags, sluice_tensor** tensor);
  /* A tensor of rank 0 holding `value`. It may be shared, so never write to it. [main] */
  sluice_status (*constant)(double value, sluice_dtype dtype, sluice_device device, sluice_tensor** tensor);
  /* Share memory with other libraries. Autograd does not follow. from_dlpack takes `managed`. [any] */
  sluice_status (*to_dlpack)(sluice_tensor* tensor, struct DLManagedTensor** managed);
  sluice_status (*from_dlpack)(struct DLManagedTensor* managed, sluice_tensor** tensor);
} sluice_tensors;

#ifdef __cplusplus
}
#endif
#endif
