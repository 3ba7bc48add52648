#pragma once

#include <fcntl.h>

// Open-file-description locks are the kernel's, since Linux 3.15; glibc's headers name them only from 2.20.
#ifndef F_OFD_SETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif
