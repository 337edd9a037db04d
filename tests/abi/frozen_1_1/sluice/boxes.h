/* Detection, since 1.1. Pixel (0, 0) covers the square from 0 to 1, and y grows downwards.
 *
 * A batch's SLUICE_TARGETS is FLOAT32 [samples, rows, 5]: left, top, right and bottom in the input's pixels, then the
 * class. A sample's instances come first, in the order of the instance slots. Then come its crowds, whose class is
 * SLUICE_NO_LABEL and where a model should be neither rewarded nor punished, and then padding: 0, 0, 0, 0, -1. `rows`
 * is a power of two from 8 up, and differs from batch to batch.
 *
 * A model gives "boxes", [samples, candidates, 4] in the input's pixels, and "scores", [samples, candidates, classes]
 * from 0 to 1. The host suppresses those that overlap. It may add "box_loss", [samples, rows]. */
#ifndef SLUICE_BOXES_H
#define SLUICE_BOXES_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In the photo's own pixels. One without area, or outside the input, is not trained on. */
typedef struct sluice_box {
  double left;
  double top;
  double right;
  double bottom;
  int64_t instance; /* the dataset's own id */
  int64_t label;
  int32_t is_crowd; /* it stands for many objects, as in COCO */
  int32_t reserved;
} sluice_box;

/* Where the photo lies in a sample's input. If a dataset leaves it zero, the input is the photo. */
typedef struct sluice_frame {
  double photo_width;
  double photo_height;
  double to_input[6]; /* a, b, c, d, e, f: the photo's point (x, y) is at (ax + by + c, dx + ey + f) */
  double visible[4];  /* left, top, right and bottom of the part of the photo that no crop has cut off */
} sluice_frame;

/* Batch slots. */
enum {
  /* FLOAT32 [samples, 10], in the place of masks: the inverse of each frame's `to_input`, then its `visible`. */
  SLUICE_TO_PHOTO = 3,
  /* FLOAT64 [samples, any, 6], on the CPU: all of each photo's boxes in its own pixels, their class, and a kind. */
  SLUICE_PHOTO_BOXES = 18
};

/* Those kinds. */
enum { SLUICE_BOX_PADDING = 0, SLUICE_BOX_INSTANCE = 1, SLUICE_BOX_UNSEEN = 2, SLUICE_BOX_CROWD = 3 };

#ifdef __cplusplus
}
#endif

#endif
