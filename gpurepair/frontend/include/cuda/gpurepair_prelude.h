/* What nvcc gives every file: the device built-ins, the runtime API, and the parts of the C library that it
 * includes. */
#ifndef GPUREPAIR_PRELUDE_H
#define GPUREPAIR_PRELUDE_H

/* First, so that the library's `using ::sqrt` takes the device overloads into namespace std. */
#include "gpurepair_device.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "prelude/runtime.h"

#include "../legacy/annotations.h"

#ifdef __GPUREPAIR_HIP__
/* The C library needed it, to leave out the types that no GPU has. */
#undef __CUDACC__
#endif

#endif
