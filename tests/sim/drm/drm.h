// <linux/kfd_ioctl.h> includes libdrm's header of this name, and needs only these.
#include <linux/ioctl.h>
#include <linux/types.h>
