// The whole portable SDK. It links nothing; native.hpp is separate.
#pragma once

#include "autograd.hpp"
#include "batch.hpp"
#include "boxes.hpp"
#include "data.hpp"
#include "device.hpp"
#include "functions.hpp"
#include "graph.hpp"
#include "layers.hpp"
#include "listener.hpp"
#include "losses.hpp"
#include "model.hpp"
#include "optimization.hpp"
#include "plugin.hpp"
