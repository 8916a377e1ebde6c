// The kernels of one instruction set, with the arguments that src/kernels/exports.ts gives them.
#include "distance.h"
#include "kernel.h"
#include "kmeans.h"
#include "scan.h"
#include "sketch.h"

#define KERNEL(name) static double run_##name(uint8_t *memory, const double *arguments)
#define COUNT(i) ((uint32_t)arguments[i])
#define ADDRESS(i) (arguments[i] ? (void *)(memory + COUNT(i)) : NULL)

KERNEL(distances) {
  distances(COUNT(0), ADDRESS(1), ADDRESS(2), COUNT(3), COUNT(4), ADDRESS(5));
  return 0;
}

KERNEL(assignNearest) {
  assign_nearest(ADDRESS(0), COUNT(1), ADDRESS(2), COUNT(3), COUNT(4), ADDRESS(5), ADDRESS(6));
  return 0;
}

KERNEL(dotSketches) {
  dot_sketches(ADDRESS(0), ADDRESS(1), ADDRESS(2), COUNT(3), COUNT(4), ADDRESS(5));
  return 0;
}

KERNEL(scanClusters) { return scan_clusters(memory, ADDRESS(0), ADDRESS(1), COUNT(2), arguments[3], arguments[4]); }

KERNEL(scanPassing) { return scan_passing(memory, ADDRESS(0), COUNT(1)); }

#define LISTED(name) {#name, run_##name}

const Kernel KERNELS[] = {
    LISTED(distances), LISTED(assignNearest), LISTED(dotSketches), LISTED(scanClusters), LISTED(scanPassing), {0},
};
