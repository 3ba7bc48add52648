#include "sharing/containers.h"

#include <gtest/gtest.h>

#include "memory_filesystem.h"

namespace gpuprep {
namespace {

class ContainersTest : public testing::Test {
 protected:
  ContainersTest() {
    host_.nvml.path = library_;
    host_.system.container = "docker";
    mount("/", "overlay");
    mount("/dev", "tmpfs");
    enter_ipc_namespace("ipc:[4026532301]");
  }

  void mount(const std::string& point, const std::string& type) {
    mounts_ += formatted("36 35 98:0 / {} ro,nosuid master:1 - {} source rw\n", point, type);
    files_.put("/proc/self/mountinfo", {.content = mounts_});
  }
  void enter_ipc_namespace(const std::string& name) { files_.put("/proc/self/ns/ipc", {.target = name}); }
  bool isolated() const { return is_isolated(files_, host_, file_for_mirror(files_, host_)); }

  const std::string library_ = "/opt/the driver/libnvidia-ml.so.580.65.06";
  std::string mounts_;
  MemoryFilesystem files_;
  Machine host_;
};

TEST_F(ContainersTest, OnlyALibraryThatIsMountedComesFromTheHost) {
  mount("/opt/the", "ext4");
  EXPECT_TRUE(isolated());
  mount("/opt/the\\040driver/libnvidia-ml.so.580.65.06", "ext4");
  EXPECT_FALSE(isolated());
}

TEST_F(ContainersTest, AFilesystemThatOtherNodesMayShareIsNeverLocked) {
  for (const char* type : {"nfs", "nfs4", "lustre", "gpfs", "ceph", "cifs", "9p", "fuse.sshfs", "unheard-of"}) {
    mount("/opt/the\\040driver", "xfs");
    EXPECT_EQ(file_for_mirror(files_, host_), library_);
    mount("/opt/the\\040driver", type);
    EXPECT_EQ(file_for_mirror(files_, host_), std::nullopt) << type;
    EXPECT_TRUE(isolated()) << type;
  }
}

TEST_F(ContainersTest, WithoutNvmlOnlyTheHostsSharedMemoryServes) {
  host_.nvml.path.clear();
  EXPECT_TRUE(isolated());
  enter_ipc_namespace("ipc:[4026531839]");
  EXPECT_FALSE(isolated());
  host_.system.container = "apptainer";
  EXPECT_TRUE(isolated());
  mount("/dev", "devtmpfs");
  EXPECT_FALSE(isolated());
}

TEST_F(ContainersTest, AHostIsNeverIsolated) {
  host_.system.container.reset();
  EXPECT_FALSE(isolated());
}

}  // namespace
}  // namespace gpuprep
