/* The prelude, the half types, and the parts of the C++ library that host code uses most. Parsing them takes seconds,
 * so a file that includes any of them gets them all, precompiled. */
#ifndef GPUREPAIR_LIBRARY_H
#define GPUREPAIR_LIBRARY_H

#include "gpurepair_prelude.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "detail/narrow_float.h"

#endif
