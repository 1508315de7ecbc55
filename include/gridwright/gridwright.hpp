// The whole library.
#pragma once

#include "gridwright/algorithms.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/difference.hpp"
#include "gridwright/error.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/labels.hpp"
#include "gridwright/lattice.hpp"
#include "gridwright/select.hpp"
#include "gridwright/stencil.hpp"
#include "gridwright/stencil_function.hpp"
#include "gridwright/view.hpp"
