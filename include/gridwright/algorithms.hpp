// The array algorithms.
#pragma once

#include "gridwright/algorithms/fill.hpp"
#include "gridwright/algorithms/gather.hpp"
#include "gridwright/algorithms/reduce.hpp"
#include "gridwright/algorithms/scan.hpp"
#include "gridwright/algorithms/sort.hpp"
