/* What device code may use with no #include. It reads no header of the C or C++ library. */
#ifndef GPUREPAIR_DEVICE_H
#define GPUREPAIR_DEVICE_H

#include "prelude/language.h"
#include "prelude/vectors.h"
#include "prelude/threads.h"
#include "prelude/integers.h"
#include "prelude/floats.h"
#include "prelude/memory.h"
#include "prelude/atomics.h"
#include "prelude/scoped_atomics.h"
#include "prelude/warps.h"
#include "prelude/textures.h"

#endif
