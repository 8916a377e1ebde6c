#include "addon.h"

void export_io(napi_env env, napi_value exports) { (void)env, (void)exports; }
