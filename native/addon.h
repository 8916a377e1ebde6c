// The optional Node-API addon. src/base/native.ts loads it, and native/build.mjs says when it exists.
#pragma once
#include <node_api.h>

void export_function(napi_env env, napi_value target, const char *name, napi_callback function, void *data);

void export_io(napi_env env, napi_value exports);
void export_memory(napi_env env, napi_value exports);
void export_kernels(napi_env env, napi_value exports);
