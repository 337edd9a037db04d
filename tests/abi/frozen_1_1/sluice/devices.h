/* Extension "sluice.devices", revision 1: an accelerator's streams and events, and the CPU's threads. */
#ifndef SLUICE_DEVICES_H
#define SLUICE_DEVICES_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_DEVICES "sluice.devices"

typedef struct sluice_device_stream {
  sluice_device device;
  int64_t id;
} sluice_device_stream;

typedef struct sluice_device_event sluice_device_event;

typedef void (*sluice_task)(void* data, int64_t task);

/* The stream and event functions fail on the CPU. */
typedef struct sluice_devices {
  size_t size;
  /* Operators run on the calling thread's current stream. Streams are never released. [any] */
  sluice_status (*current_stream)(sluice_device device, sluice_device_stream* stream);
  sluice_status (*side_stream)(sluice_device device, sluice_device_stream* stream);
  sluice_status (*set_stream)(sluice_device_stream stream);
  /* Keeps the memory of a tensor that was made on another stream from being reused under `stream`'s work. [any] */
  sluice_status (*used_on)(sluice_tensor* tensor, sluice_device_stream stream);
  /* A new event that completes once `stream` has done what it holds now. [any] */
  sluice_status (*record_event)(sluice_device_stream stream, sluice_device_event** event);
  void (*release_event)(sluice_device_event* event);
  sluice_status (*event_done)(sluice_device_event* event, int32_t* done);
  /* Makes later work on `stream` wait for the event, without blocking the caller. [any] */
  sluice_status (*stream_wait)(sluice_device_stream stream, sluice_device_event* event);
  /* Blocks the caller until the event. [any] */
  sluice_status (*host_wait)(sluice_device_event* event);
  /* Runs task(data, 0 .. count - 1) on the run's compute threads and returns when all are done. Neighbouring tasks
   * tend to share a thread. Results must not depend on which thread runs which. [any] */
  void (*parallel)(int64_t count, sluice_task task, void* data);
} sluice_devices;

#ifdef __cplusplus
}
#endif
#endif
