/* The whole of the contract between the Sluice host and its plugins. Start reading at core.h. */
#ifndef SLUICE_SLUICE_H
#define SLUICE_SLUICE_H

#include "autograd.h"
#include "boxes.h"
#include "core.h"
#include "data.h"
#include "devices.h"
#include "embeddings.h"
#include "feature_maps.h"
#include "graphs.h"
#include "listener.h"
#include "loss.h"
#include "model.h"
#include "native.h"
#include "operators.h"
#include "optimization.h"
#include "ranker.h"
#include "run.h"
#include "sampler.h"
#include "tags.h"
#include "tensors.h"

#endif
