// Reads that never wait for the disk. src/storage/cache/disk-file.ts is the caller.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "addon.h"

#ifndef RWF_NOWAIT
#define RWF_NOWAIT 8
#endif

/** A read passes through an array that both sides see, which is cheaper than unwrapping arguments. */
typedef struct {
  double fd, address, length, position;
  /** The bytes read, or minus errno. */
  double result;
} Call;

static napi_value only_argument(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value value = NULL;
  napi_get_cb_info(env, info, &count, &value, NULL, NULL);
  return value;
}

static napi_value read_cached(napi_env env, napi_callback_info info) {
  Call *call;
  if (napi_get_cb_info(env, info, NULL, NULL, NULL, (void **)&call) != napi_ok) return NULL;
  struct iovec target = {(void *)(uintptr_t)call->address, (size_t)call->length};
  // Not the C library's wrapper, which some lack.
  long count = syscall(SYS_preadv2, (long)call->fd, &target, 1L, (long)call->position, 0L, (long)RWF_NOWAIT);
  call->result = count < 0 ? -errno : count;
  return NULL;
}

/** bindCachedRead(call): a function that makes the read which the array describes, and keeps the array alive. */
static napi_value bind_cached_read(napi_env env, napi_callback_info info) {
  napi_value array = only_argument(env, info), function;
  napi_typedarray_type type;
  size_t length;
  void *call;
  if (napi_get_typedarray_info(env, array, &type, &length, &call, NULL, NULL) != napi_ok ||
      type != napi_float64_array || length * sizeof(double) < sizeof(Call) ||
      napi_create_function(env, "readCached", NAPI_AUTO_LENGTH, read_cached, call, &function) != napi_ok)
    return NULL;
  napi_set_named_property(env, function, "memory", array);
  return function;
}

/** addressOf(bytes). Asking moves a small array out of V8's heap, so the address holds until the array is detached. */
static napi_value address_of(napi_env env, napi_callback_info info) {
  napi_value result = NULL;
  void *data = NULL;
  napi_get_typedarray_info(env, only_argument(env, info), NULL, NULL, &data, NULL, NULL);
  napi_create_double(env, (double)(uintptr_t)data, &result);
  return result;
}

/** tuneForRandomReads(fd): no readahead, and no access times. Both are hints, which may be refused. */
static napi_value tune_for_random_reads(napi_env env, napi_callback_info info) {
  int32_t fd;
  if (napi_get_value_int32(env, only_argument(env, info), &fd) != napi_ok) return NULL;
  posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
  int flags = fcntl(fd, F_GETFL);
  if (flags >= 0) fcntl(fd, F_SETFL, flags | O_NOATIME);
  return NULL;
}

void export_io(napi_env env, napi_value exports) {
  export_function(env, exports, "bindCachedRead", bind_cached_read, NULL);
  export_function(env, exports, "addressOf", address_of, NULL);
  export_function(env, exports, "tuneForRandomReads", tune_for_random_reads, NULL);
}
