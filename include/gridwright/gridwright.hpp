// The whole library, but for dynamic.hpp, formula_plan.hpp, phase_field.hpp and mpi.hpp.
//
// A call is `op(where, inputs..., outputs..., {.option = value})`. For repeated work,
// `op_plan(where, inputs..., options)` takes the inputs as samples, and its `run` does the work.
// Whatever lies in a namespace or folder named `detail` may change in any release.
#pragma once

#include "gridwright/algorithms.hpp"
#include "gridwright/banded.hpp"
#include "gridwright/buffer.hpp"
#include "gridwright/cahn_hilliard.hpp"
#include "gridwright/difference.hpp"
#include "gridwright/error.hpp"
#include "gridwright/executor.hpp"
#include "gridwright/half.hpp"
#include "gridwright/image.hpp"
#include "gridwright/iterate.hpp"
#include "gridwright/labels.hpp"
#include "gridwright/lattice.hpp"
#include "gridwright/select.hpp"
#include "gridwright/stencil.hpp"
#include "gridwright/stencil_function.hpp"
#include "gridwright/view.hpp"
#include "gridwright/workspace.hpp"
