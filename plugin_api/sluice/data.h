/* Datasets, transforms, samples and batches. */
#ifndef SLUICE_DATA_H
#define SLUICE_DATA_H

#include "boxes.h"
#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_MAX_RANK 6

/* Row-major host memory that somebody else owns. A dtype of 0 means "absent". */
typedef struct sluice_array {
  sluice_dtype dtype;
  int32_t rank;
  int64_t shape[SLUICE_MAX_RANK];
  const void* data;
} sluice_array;

enum {
  SLUICE_UNLABELLED = 0,
  SLUICE_CLASSIFICATION = 1, /* the target is INT64: one class, or one for each position */
  SLUICE_REGRESSION = 2,     /* the target is FLOAT32 [values] */
  SLUICE_SEGMENTATION = 3,   /* samples have instances, from which the host paints the target; class 0 is background */
  SLUICE_MULTI_LABEL = 4,    /* since 1.1; the target is FLOAT32 [classes], 1 for each class that applies and else 0 */
  SLUICE_DETECTION = 5,      /* since 1.1; samples have boxes, from which the host makes the target. See boxes.h */
  SLUICE_TAGS = 6,           /* since 1.2; the target is INT64 [words], a class for each word. See tags.h */
  /* Since 1.2. The model predicts each token from those before it. The first input is the tokens, INT64 [length], and
   * the classes are the vocabulary, each named by its text. The target is as long as the input, and is not shifted: it
   * has the token itself where that is trained on, and else SLUICE_NO_LABEL, as always at the first place. A batch's
   * instances are its trained tokens, row after row, and each one's id is its place. model.h has the outputs. */
  SLUICE_CHAT = 7
};

/* Since 1.1. The class of whatever has no label, which counts in no loss, figure or ranking: a position in a target, or
 * an instance, whose mask then marks unknown ground such as a crop's padding. It is PyTorch's ignore_index. */
enum { SLUICE_NO_LABEL = -100 };

/* Since 1.1. A sample may have several inputs, such as a text's tokens and their mask. */
#define SLUICE_MAX_INPUTS 7

/* Since 1.1. One of a dataset's inputs. */
typedef struct sluice_input {
  const char* name; /* as the model's forward function calls it */
  /* Not 0 if the first dimension differs from sample to sample. Each batch is then as long as its longest sample, and
   * shorter ones are filled up at the end with `padding`. */
  int32_t varies;
  int32_t reserved;
  double padding;
} sluice_input;

/* Since 1.2. Stands for a first dimension that differs from sample to sample. */
enum { SLUICE_VARIES = -1 };

/* Since 1.2. The field does not travel to the device. */
enum { SLUICE_FIELD_ON_CPU = 1 };

/* Since 1.2. Something that each of a dataset's samples has besides its inputs and its target, such as the word that
 * each token belongs to. It becomes the batch's field of that name. No transform changes it unless it knows of it. */
typedef struct sluice_field_type {
  const char* name;
  uint32_t flags;
  uint32_t reserved;
  double padding;    /* fills up shorter samples, if the first dimension is SLUICE_VARIES */
  sluice_array type; /* one sample's type and shape, with no data */
} sluice_field_type;

/* One sample on its way to a batch. Its arrays point into the dataset's own memory or at what `allocate` returned.
 * Never write through them: allocate, fill, and point the array there. */
typedef struct sluice_sample {
  size_t size;
  void* self;
  /* Memory that lasts until the sample is in its batch, aligned for any dtype; NULL if there is none. [worker] */
  void* (*allocate)(void* self, size_t bytes);
  int64_t index;      /* position in the dataset; set by the host */
  sluice_array input; /* images are [channels, height, width]; UINT8 reaches the model as value / 255 */
  sluice_array target;
  sluice_array masks;              /* UINT8 [instances, height, width], 0 or 1 */
  const int64_t* instance_ids;     /* the dataset's own, one per mask */
  const int64_t* instance_classes; /* one per mask */
  /* Since 1.1: the inputs after the first, in the order of sluice_dataset_info.inputs. They reach the model as they
   * are, so UINT8 stays UINT8. */
  sluice_array more_inputs[SLUICE_MAX_INPUTS - 1];
  int64_t epoch; /* since 1.1; set by the host, and 0 outside a pass. For a dataset that augments by itself */
  /* Since 1.1, for detection. The boxes stay as the dataset gives them; a transform changes only the frame. */
  const sluice_box* boxes;
  int64_t box_count;
  sluice_frame frame;
  sluice_array* fields; /* since 1.2; room from the host for each of sluice_dataset_info.fields, to be filled in */
} sluice_sample;

enum {
  /* Can only be read front to back by one thread: indices arrive as 0, 1, 2 ..., and 0 starts over. */
  SLUICE_DATASET_STREAM = 1,
  /* Since 1.1. It serves the run's own copy of the samples, which is not compared with the fingerprint. */
  SLUICE_DATASET_STAND_IN = 2,
  /* Since 1.2, for a class at each position. The target's first dimension differs from sample to sample. A batch's is
   * that of its longest, and shorter ones are filled up at the end with SLUICE_NO_LABEL. */
  SLUICE_DATASET_TARGETS_VARY = 4
};

/* The host zeroes it and sets `size`. Pointers are borrowed from the instance. */
typedef struct sluice_dataset_info {
  size_t size;
  int64_t count;
  int32_t task;
  uint32_t flags;
  int64_t class_count;
  const char* const* class_names; /* classes match between datasets by these names */
  const int64_t* labels;          /* optional: each sample's class, so that the host can check them up front */
  const char* const* ids;         /* optional: each sample's stable id; without them it is the position */
  /* Optional, all three or none, so that classes are checked up front and edits can name instances. Sample i has the
   * entries from instance_offsets[i] up to instance_offsets[i + 1]. */
  const int64_t* instance_offsets;
  const int64_t* instance_ids;
  const int64_t* instance_classes;
  const char* const* instance_names; /* if the dataset's own ids are not numbers; an instance's id then indexes this */
  /* Since 1.1, optional: not 0 for each sample that has no label. The host leaves it out of training and validation,
   * and ignores its entry in `labels` and the values of its target, which must still have the usual type and shape. */
  const uint8_t* unlabelled;
  /* Since 1.1, optional: 1 to SLUICE_MAX_INPUTS named inputs. Without them there is one, of a fixed shape. */
  const sluice_input* inputs;
  int64_t input_count;
  /* Since 1.1, each optional: the ids that the dataset's file has for each sample and each class, as JSON, where those
   * are not `ids` and `class_names`. COCO results are written with them. */
  const char* const* sample_keys;
  const char* const* class_keys;
  const sluice_field_type* fields; /* since 1.2, optional */
  int64_t field_count;
  /* Since 1.2, optional, for samples that can only be read together with their neighbours, as in a compressed page: the
   * position of each block's first sample, ascending from 0. The host then orders a shuffled epoch so that only some
   * blocks are in use at a time, and each by one rank. `expect` tells the order, and so what to keep of a block. */
  const int64_t* block_starts;
  int64_t block_count;
  int64_t blocks_in_memory; /* how many it can hold at once. More may be in use where classes would not mix otherwise */
} sluice_dataset_info;

/* Since 1.1. What tells one sample from a changed one. The host zeroes it and sets `size`; each part is optional. */
typedef struct sluice_identity {
  size_t size;
  /* Bytes that change exactly when the sample's label, or any of its instances, does. Prefer a class's name to its
   * number, which moves when another class comes or goes. */
  const void* target;
  size_t target_bytes;
  /* Likewise for its input, as far as that is at hand without reading a file. */
  const void* input;
  size_t input_bytes;
  /* The file that the input is read from as the run goes on. Neighbouring samples may share one. */
  const char* file;
} sluice_identity;

/* Since 1.1. */
enum {
  SLUICE_DISCARD_SAMPLE = 1,
  SLUICE_RELABEL_SAMPLE = 2,
  SLUICE_DISCARD_INSTANCE = 3,
  SLUICE_CHANGE_BOX = 4, /* has a class, or four values, or both: left, top, right and bottom in the photo's pixels */
  SLUICE_ADD_BOX = 5,    /* has both */
  /* Since 1.2, the same two for instances of any kind. The values say where one lies, in its task's terms. */
  SLUICE_CHANGE_INSTANCE = SLUICE_CHANGE_BOX,
  SLUICE_ADD_INSTANCE = SLUICE_ADD_BOX
};

/* Since 1.1. One way in which a cleaned copy differs from the dataset. Refuse an action that you do not know. */
typedef struct sluice_change {
  size_t size;
  int32_t action;
  int32_t reserved;
  int64_t index;    /* the sample's position in the dataset */
  int64_t instance; /* for SLUICE_DISCARD_INSTANCE and SLUICE_CHANGE_BOX: its entry in instance_ids */
  /* A new label: its one class, each class that applies, or a regression's values. Classes are spelt as in
   * class_names, but a validation set may also be given one that only the training set has. */
  const char* const* classes;
  int64_t class_count;
  const double* values;
  int64_t value_count;
} sluice_change;

/* Since 1.1. What `sluice export --dataset` asks for. All of it is borrowed for the call. */
typedef struct sluice_cleaning {
  size_t size;
  void* self;
  /* Tells the user which path to give one of the dataset's options to read the copy. `path` is absolute, or relative
   * to the folder, which is "" itself. */
  void (*name_path)(void* self, const char* option, const char* path);
  const char* folder;                  /* is empty; the host moves it into place afterwards, or removes it */
  const sluice_change* const* changes; /* by ascending index; a discarded sample has no other */
  int64_t change_count;
} sluice_cleaning;

typedef struct sluice_dataset {
  size_t size;
  /* [main] */
  sluice_status (*describe)(void* self, sluice_dataset_info* info);
  /* Fills in the sample at sample->index. SLUICE_BAD_INPUT marks that one sample as unreadable. [worker] */
  sluice_status (*read)(void* self, sluice_sample* sample);
  /* Optional: learns from the training samples, once, before any read. A validation or prediction set of the same
   * plugin is not fitted: it loads the training set's saved state. [main] */
  sluice_status (*fit)(void* self, const int64_t* indices, int64_t count);
  /* Optional: one sample as a person would read it, such as a table's row, for the report. Calls `field` for each name
   * and value in turn. [main] */
  sluice_status (*show)(void* self, int64_t index, void (*field)(void* reader, const char* name, const char* value),
                        void* reader);
  /* Since 1.1, optional: fills in `identity` without decoding anything, also for an unreadable sample. The host calls
   * it for every sample, after fit. What it points at is borrowed until the next call. Without it the host reads
   * samples instead: all of them, or only a few if `labels` is given. [main] */
  sluice_status (*identify)(void* self, int64_t index, sluice_identity* identity);
  /* Since 1.1, optional: writes the whole dataset into the folder, in the format that it came in, with the changes and
   * otherwise as it is. It must write nowhere else. Called after fit, or after the saved state is loaded. [main] */
  sluice_status (*write_copy)(void* self, const sluice_cleaning* cleaning);
  /* Since 1.1, optional: a pass begins, which will read these samples in about this order. It may end early, and
   * others may be read too. No read is under way. [main] */
  sluice_status (*expect)(void* self, const int64_t* indices, int64_t count, int64_t epoch);
  /* Since 1.2, optional, for `--split all`: writes one copy that has every split, and refers to nothing outside its
   * folder. `selves` are the run's datasets of this plugin, the training set first, and each has its own cleaning. All
   * of those name the same folder. Splits that the run did not use, such as a test set, are copied as they are. Without
   * it the host calls write_copy for each dataset, and gives each a subfolder if there are two. [main] */
  sluice_status (*write_splits)(void* const* selves, const sluice_cleaning* const* cleanings, int64_t count);
  /* Since 1.2, optional, for samples that lie in shards: one's input as it is stored, such as a JPEG's bytes, borrowed
   * until the next call. The host finds exact copies by it, and hashes only small parts of the files that `identify`
   * names. SLUICE_BAD_INPUT marks that one sample as unreadable. [main] */
  sluice_status (*stored_input)(void* self, int64_t index, const void** bytes, size_t* byte_count);
} sluice_dataset;

/* Since 1.1. It keeps sluice_sample.frame true, or moves no pixel. Boxes are refused for any other transform. */
enum { SLUICE_TRANSFORM_FOLLOWS_BOXES = 1 };

typedef struct sluice_transform {
  size_t size;
  /* Changes the input, and the masks with it. All randomness must come from `seed`, which depends on the run's seed,
   * the epoch, the sample and the transform's place. Without `training`, there must be none. [worker] */
  sluice_status (*apply)(void* self, sluice_sample* sample, uint64_t seed, int32_t training);
  uint32_t flags; /* since 1.1 */
} sluice_transform;

/* Slots below SLUICE_DEVICE_SLOTS travel to the device; the rest stay on the CPU. Unnamed slots are reserved. */
enum {
  SLUICE_INPUTS = 0,           /* [samples, ...] */
  SLUICE_TARGETS = 1,          /* [samples, ...]; NULL without labels */
  SLUICE_WEIGHTS = 2,          /* FLOAT32 [samples]; NULL if all are 1 */
  SLUICE_MASKS = 3,            /* UINT8 [instances, height, width]; the instance slots are NULL if there are none */
  SLUICE_INSTANCE_CLASSES = 4, /* INT64 [instances] */
  SLUICE_INSTANCE_SAMPLES = 5, /* INT64 [instances]: each one's row in this batch */
  SLUICE_MORE_INPUTS = 6,      /* since 1.1; slots 6 to 11 hold the inputs after the first, each [samples, ...] */
  SLUICE_DEVICE_SLOTS = 12,
  SLUICE_INDICES = 12,          /* INT64 [samples]: positions in the dataset */
  SLUICE_INSTANCE_IDS = 13,     /* INT64 [instances] */
  SLUICE_INSTANCE_INDICES = 14, /* INT64 [instances]: the position of each one's sample in the dataset */
  /* Since 1.1. INT64 [samples]: each one's length before padding, in the first input that varies; NULL if none does. */
  SLUICE_LENGTHS = 15,
  /* Since 1.1. INT64 [samples, inputs]: the same for each input, or 0 for one that does not vary; NULL if none does. */
  SLUICE_INPUT_LENGTHS = 16,
  /* Since 1.1. INT64 [samples, 2]: a hash of each one's inputs without padding; NULL unless an optimization adds it. */
  SLUICE_DIGESTS = 17,
  /* Since 1.2. It owns the batch's named fields, which sluice_fields reaches; NULL if there are none. Hand it on as it
   * is: its values mean nothing, and a copy or a part of it has no fields. */
  SLUICE_FIELDS = 19,
  SLUICE_BATCH_SLOTS = 20
};

/* Owns its tensors. If every sample of a batch was skipped, all slots are NULL. */
typedef struct sluice_batch {
  sluice_tensor* slots[SLUICE_BATCH_SLOTS];
} sluice_batch;

/* Since 1.2. One that varies in length comes with another, its name followed by SLUICE_LENGTHS_SUFFIX: INT64 [samples]
 * on the CPU, each one's length before padding. Targets that vary have SLUICE_TARGET_LENGTHS. */
typedef struct sluice_field {
  const char* name;
  sluice_tensor* tensor; /* [samples, ...] */
  uint32_t flags;
  uint32_t reserved;
} sluice_field;

#define SLUICE_LENGTHS_SUFFIX ".lengths"
#define SLUICE_TARGET_LENGTHS "targets" SLUICE_LENGTHS_SUFFIX

/* Since 1.2. Extension "sluice.fields", revision 1. The host copies to the device any field that the "transfer" seam
 * has left behind. */
#define SLUICE_NAMED_FIELDS "sluice.fields"
typedef struct sluice_fields {
  size_t size;
  /* In the order in which they were added. They are borrowed from the tensor in SLUICE_FIELDS. [any] */
  sluice_status (*list)(const sluice_batch* batch, const sluice_field** fields, int64_t* count);
  /* Adds a field or replaces the one of its name, and retains its tensor. SLUICE_FIELDS gets a new tensor, so another
   * batch that shares the old one does not change. [any] */
  sluice_status (*set)(sluice_batch* batch, const sluice_field* field);
} sluice_fields;

#ifdef __cplusplus
}
#endif
#endif
