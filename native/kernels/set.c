#include "kernel.h"

const Kernel KERNELS[] = {
    {0},
};
