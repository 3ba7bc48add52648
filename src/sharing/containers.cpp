// Sources: proc_pid_mountinfo(5), and Linux's include/linux/proc_ns.h.
#include "sharing/containers.h"

#include "fs/real.h"
#include "vendors/vendors.h"

namespace gpuprep {
namespace {

constexpr size_t mount_list_limit_bytes = size_t{64} << 20U;
/// The kernel gives the host's own IPC namespace this fixed inode number.
constexpr std::string_view initial_ipc_namespace = "ipc:[4026531839]";

/// These keep their locks in this machine's kernel. NFS, Lustre, GPFS, CephFS, 9p and FUSE may pass them to a server,
/// where the entries of all nodes would meet. An overlay keeps its own, whatever lies under it.
constexpr std::string_view local_filesystems[] = {"bcachefs", "btrfs", "erofs",  "ext2",     "ext3",  "ext4", "f2fs",
                                                  "overlay",  "ramfs", "rootfs", "squashfs", "tmpfs", "xfs",  "zfs"};

struct MountedFilesystem {
  std::string point;
  std::string type;
};

/// A line is "36 35 98:0 /root /point rw master:1 - ext4 /dev/sda1 rw". Of two mounts on one point, the later is on
/// top.
MountedFilesystem mount_holding(const Filesystem& files, const std::string& path) {
  MountedFilesystem deepest;
  for (const std::string& line : words(files.read("/proc/self/mountinfo", mount_list_limit_bytes).value_or(""), "\n")) {
    const Strings fields = words(line, " ");
    const auto type = text_after(line, " - ", " ");
    if (fields.size() < 5 || !type) continue;
    const std::string point = replace_all(replace_all(fields[4], "\\040", " "), "\\134", "\\");
    const bool holds = point == "/" || (path + "/").starts_with(point + "/");
    if (holds && point.size() >= deepest.point.size()) deepest = {point, std::string(*type)};
  }
  return deepest;
}

/// A container that keeps the host's IPC namespace gets its /dev/shm too. Apptainer's `--contain` is the exception: it
/// keeps the namespace, and replaces all of /dev.
bool has_hosts_shared_memory(const Filesystem& files, const Machine& host) {
  if (files.link_target("/proc/self/ns/ipc") != initial_ipc_namespace) return false;
  return host.system.container != "apptainer" || mount_holding(files, "/dev").type == "devtmpfs";
}

}  // namespace

std::optional<std::string> file_for_mirror(const Filesystem& files, const Machine& host) {
  auto library = bind_mounted_driver_library(host);
  if (!library || !has(local_filesystems, mount_holding(files, *library).type)) return std::nullopt;
  return library;
}

bool is_isolated(const Filesystem& files, const Machine& host, const std::optional<std::string>& mirror) {
  if (!host.system.container || has_hosts_shared_memory(files, host)) return false;
  // A library on the container's root filesystem is the image's own copy.
  return !mirror || mount_holding(files, *mirror).point == "/";
}

Result<HostLedger> open_host_ledger(const Machine& host) {
  auto ledger = Ledger::open();
  if (!ledger) return failure_of(ledger);
  auto mirror = file_for_mirror(real_filesystem(), host);
  if (mirror && !ledger->mirror_on(*mirror)) mirror.reset();
  return HostLedger{std::move(*ledger), is_isolated(real_filesystem(), host, mirror)};
}

}  // namespace gpuprep
