#include "addon.h"

void export_function(napi_env env, napi_value target, const char *name, napi_callback function, void *data) {
  napi_value value;
  if (napi_create_function(env, name, NAPI_AUTO_LENGTH, function, data, &value) == napi_ok)
    napi_set_named_property(env, target, name, value);
}

NAPI_MODULE_INIT() {
  export_io(env, exports);
  export_memory(env, exports);
  export_kernels(env, exports);
  return exports;
}
