// Runs a command in a private mount namespace with files added, replaced or hidden. The machine's own folders are
// never written: a folder that must change is first covered by a tmpfs that shows the same entries.
//
//   enter [--bind SOURCE TARGET | --node TARGET MODE | --hide TARGET]... -- COMMAND...
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { kFailure = 121, kMaxCovers = 256 };

static dev_t covers[kMaxCovers];
static int cover_count;

static void check(bool ok, const char* action, const char* path) {
  if (!ok) err(kFailure, "cannot %s %s", action, path);
}

static void write_file(const char* path, const char* text) {
  int file = open(path, O_WRONLY);
  check(file >= 0 && write(file, text, strlen(text)) >= 0, "write", path);
  close(file);
}

static void enter_namespace(void) {
  if (unshare(CLONE_NEWNS) != 0) {
    char users[64], groups[64];
    snprintf(users, sizeof users, "%u %u 1", getuid(), getuid());
    snprintf(groups, sizeof groups, "%u %u 1", getgid(), getgid());
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0, "make", "a mount namespace");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", users);
    write_file("/proc/self/gid_map", groups);
  }
  check(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0, "detach", "/");
}

static void bind_at(const char* source, const char* target) {
  struct stat status;
  check(stat(source, &status) == 0, "find", source);
  int made = S_ISDIR(status.st_mode) ? mkdir(target, 0755) : mknod(target, S_IFREG | 0644, 0);
  check(made == 0 && mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0, "bind", target);
}

static void show_entry(const char* source, const char* target) {
  struct stat status;
  char link[PATH_MAX] = "";
  if (lstat(source, &status) != 0) return;
  if (S_ISCHR(status.st_mode) && mknod(target, status.st_mode, status.st_rdev) == 0) return;
  if (strcmp(target, "/dev/ptmx") == 0) {  // A bound copy would not find its pts folder.
    check(symlink("pts/ptmx", target) == 0, "link", target);
  } else if (readlink(source, link, sizeof link - 1) > 0) {
    check(symlink(link, target) == 0, "link", target);
  } else {
    bind_at(source, target);
  }
}

// Makes `folder` part of one of our own tmpfs mounts, creating it if need be.
static void cover(const char* folder) {
  struct stat status;
  char source[PATH_MAX], target[PATH_MAX];
  if (stat(folder, &status) != 0) {
    snprintf(target, sizeof target, "%s", folder);
    cover(dirname(target));
    check(mkdir(folder, 0755) == 0, "make", folder);
    return;
  }
  for (int i = 0; i < cover_count; ++i) {
    if (covers[i] == status.st_dev) return;
  }
  DIR* old = opendir(folder);
  check(old && cover_count < kMaxCovers, "read", folder);
  check(mount("tmpfs", folder, "tmpfs", 0, "mode=755") == 0, "cover", folder);
  bool root = strcmp(folder, "/") == 0;
  const char* place = root ? "/.." : folder;  // Only ".." steps onto a mount that lies on the root.
  check(chmod(place, status.st_mode) == 0 && stat(place, &status) == 0, "cover", folder);
  covers[cover_count++] = status.st_dev;
  for (struct dirent* entry; (entry = readdir(old));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    snprintf(source, sizeof source, "/proc/self/fd/%d/%s", dirfd(old), entry->d_name);
    snprintf(target, sizeof target, "%s/%s", place, entry->d_name);
    show_entry(source, target);
  }
  closedir(old);
  if (strcmp(folder, "/dev") == 0 && access("/dev/ptmx", W_OK) != 0) {
    check(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=666") == 0, "cover", "/dev/pts");
  }
  if (root) check(chroot(place) == 0, "enter", "the new root");
}

// Leaves nothing at `path`, in a folder that can be written.
static void clear(const char* path) {
  char parent[PATH_MAX];
  snprintf(parent, sizeof parent, "%s", path);
  cover(dirname(parent));
  while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0) continue;
  check(remove(path) == 0 || errno == ENOENT, "hide", path);
}

static void hide(const char* path) {
  struct stat status;
  if (lstat(path, &status) == 0) clear(path);
}

static void bind_over(const char* source, const char* target) {
  struct stat status;
  if (lstat(target, &status) == 0 && !S_ISLNK(status.st_mode)) {
    check(mount(source, target, NULL, MS_BIND | MS_REC, NULL) == 0, "bind", target);
  } else {
    clear(target);
    bind_at(source, target);
  }
}

// A node is another /dev/null. Only root can make one with a mode of its own; others get a plain file for that.
static void make_node(const char* path, mode_t mode) {
  clear(path);
  if (mknod(path, S_IFCHR | mode, makedev(1, 3)) == 0) return;
  if (mode == 0666) return bind_at("/dev/null", path);
  check(mknod(path, S_IFREG | mode, 0) == 0, "make", path);
}

int main(int argc, char** argv) {
  char folder[PATH_MAX];
  check(getcwd(folder, sizeof folder), "read", "the working folder");
  enter_namespace();
  mode_t mask = umask(0);
  int i = 1;
  for (; i + 2 < argc && strcmp(argv[i], "--") != 0; i += strcmp(argv[i], "--hide") == 0 ? 2 : 3) {
    if (strcmp(argv[i], "--hide") == 0) {
      hide(argv[i + 1]);
    } else if (strcmp(argv[i], "--bind") == 0) {
      bind_over(argv[i + 1], argv[i + 2]);
    } else if (strcmp(argv[i], "--node") == 0) {
      make_node(argv[i + 1], strtol(argv[i + 2], NULL, 8));
    } else {
      errx(kFailure, "unknown option %s", argv[i]);
    }
  }
  if (i + 1 >= argc || strcmp(argv[i], "--") != 0) errx(kFailure, "expected -- and a command");
  umask(mask);
  check(chdir(folder) == 0, "return to", folder);
  execvp(argv[i + 1], argv + i + 1);
  err(errno == ENOENT ? 127 : 126, "%s", argv[i + 1]);
}
