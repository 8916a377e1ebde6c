// Hints about an arena's pages. Either may be refused, and neither touches a page that lies partly outside the range.
#define _GNU_SOURCE
#include <stdint.h>
#include <sys/mman.h>

#include "addon.h"

#define HUGE_PAGE_BYTES (2 << 20)

static napi_value advise(napi_env env, napi_callback_info info) {
  size_t count = 1, length;
  napi_value bytes;
  napi_typedarray_type type;
  void *advice, *data;
  if (napi_get_cb_info(env, info, &count, &bytes, NULL, &advice) != napi_ok ||
      napi_get_typedarray_info(env, bytes, &type, &length, &data, NULL, NULL) != napi_ok || type != napi_uint8_array)
    return NULL;
  uintptr_t start = ((uintptr_t)data + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES;
  uintptr_t end = ((uintptr_t)data + length) & -HUGE_PAGE_BYTES;
  if (start < end) madvise((void *)start, end - start, (int)(intptr_t)advice);
  return NULL;
}

void export_memory(napi_env env, napi_value exports) {
  export_function(env, exports, "preferHugePages", advise, (void *)MADV_HUGEPAGE);
  export_function(env, exports, "discardPages", advise, (void *)MADV_DONTNEED);
}
