// Each kernel here stands in for the one of the same name in assembly/, where it is documented, on the same memory.
// The sources of this folder are compiled as one unit, once for each instruction set.
#pragma once
#include <stdint.h>

#define MAX_ARGUMENTS 12

typedef struct {
  const char *name;
  /** `memory` is the start of an arena. Every argument is a number, as WebAssembly would see it. */
  double (*run)(uint8_t *memory, const double *arguments);
} Kernel;

/** Each list ends with a kernel that has no name. */
extern const Kernel avx2_kernels[], avx512_kernels[];
