#include <gpurepair_thrust.h>
