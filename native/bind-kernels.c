#include <stdlib.h>
#include <string.h>

#include "addon.h"
#include "kernels/kernel.h"

typedef struct {
  const Kernel *kernel;
  uint8_t *memory;
} Binding;

/** Null if there is no such set, or this processor cannot run it. */
static const Kernel *kernels_named(const char *name) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi")) return NULL;
  if (strcmp(name, "avx2") == 0) return avx2_kernels;
  int has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
                   __builtin_cpu_supports("avx512vnni");
  return has_avx512 && strcmp(name, "avx512") == 0 ? avx512_kernels : NULL;
}

static napi_value call_kernel(napi_env env, napi_callback_info info) {
  size_t count = MAX_ARGUMENTS;
  napi_value values[MAX_ARGUMENTS], result = NULL;
  double arguments[MAX_ARGUMENTS] = {0};
  Binding *binding;
  if (napi_get_cb_info(env, info, &count, values, NULL, (void **)&binding) != napi_ok) return NULL;
  for (size_t i = 0; i < count && i < MAX_ARGUMENTS; i++) {
    if (napi_get_value_double(env, values[i], &arguments[i]) == napi_ok) continue;
    bool flag = false;
    napi_get_value_bool(env, values[i], &flag);
    arguments[i] = flag;
  }
  napi_create_double(env, binding->kernel->run(binding->memory, arguments), &result);
  return result;
}

static void free_binding(napi_env env, void *binding, void *hint) {
  (void)env, (void)hint;
  free(binding);
}

/** bindKernels(set, bytes): the set's functions on that memory, or undefined. Each keeps the memory alive. */
static napi_value bind_kernels(napi_env env, napi_callback_info info) {
  size_t count = 2;
  napi_value values[2], bound, function;
  char name[16];
  void *memory;
  if (napi_get_cb_info(env, info, &count, values, NULL, NULL) != napi_ok ||
      napi_get_value_string_utf8(env, values[0], name, sizeof name, NULL) != napi_ok ||
      napi_get_typedarray_info(env, values[1], NULL, NULL, &memory, NULL, NULL) != napi_ok ||
      napi_create_object(env, &bound) != napi_ok)
    return NULL;
  const Kernel *kernel = kernels_named(name);
  if (!kernel) return NULL;
  for (; kernel->name; kernel++) {
    Binding *binding = malloc(sizeof *binding);
    if (!binding) return NULL;
    *binding = (Binding){kernel, memory};
    if (napi_create_function(env, kernel->name, NAPI_AUTO_LENGTH, call_kernel, binding, &function) != napi_ok ||
        napi_add_finalizer(env, function, binding, free_binding, NULL, NULL) != napi_ok) {
      free(binding);
      return NULL;
    }
    napi_set_named_property(env, function, "memory", values[1]);
    napi_set_named_property(env, bound, kernel->name, function);
  }
  return bound;
}

void export_kernels(napi_env env, napi_value exports) {
  export_function(env, exports, "bindKernels", bind_kernels, NULL);
}
