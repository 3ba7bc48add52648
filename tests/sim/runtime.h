// What the files of the stand-in libcudart share.
#pragma once

#include "driver.h"

/// This library's own function of that name, or null.
void* own_function(const char* name);

/// Calls the unchanged function of the static runtime in the object that holds `caller`. False if there is none.
bool ask_static_runtime(const void* caller, const char* name, int* answer, int* error);
