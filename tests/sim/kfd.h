#pragma once

#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))

enum { kPathBytes = 128 };

// Whether a descriptor's file has a path that begins with `start`. Leaves the path in `path`.
bool is_open_on(int descriptor, const char* start, char path[kPathBytes]);
