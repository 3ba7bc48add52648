// unusual CASE [COMMAND...]: makes a call that is rare and legal, and prints what came of it.
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char** command;
static char** first_environment;
static const char* noise;

static void report(long result) { printf("%ld %d\n", result, result < 0 ? errno : 0); }

// Returns the end of a readable page, after which nothing can be read.
static char* edge_of_memory(void) {
  const size_t page = (size_t)getpagesize();
  char* start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(start + page, page, PROT_NONE);
  return start + page;
}

static void bad_addresses(void) {
  char* edge = edge_of_memory();
  char* words[] = {"true", NULL};
  char* entries[] = {"A=1", edge, NULL};
  report(write(2, edge, 20));
  report(write(2, edge - 10, 20));
  report(write(2, NULL, 20));
  report(write(2, edge, (size_t)-1));
  report(execve("/bin/true", words, (char**)edge));
  report(execve("/bin/true", words, entries));
}

static void bad_addresses_in_a_flood(void) {
  const int saved = dup(2);
  dup2(open("/dev/null", O_WRONLY), 2);
  for (int i = 0; i < 200000; ++i) write(2, "a line of a flood\n", 18);
  dup2(saved, 2);
  char* edge = edge_of_memory();
  int faults = 0;
  for (int i = 0; i < 1000; ++i) faults += write(2, edge, 20) < 0 && errno == EFAULT;
  report(faults);
}

static void signed_commands(void) {
  report(system("-x"));
  report(system("+x"));
  report(pclose(popen("-e", "r")));
}

static void auxiliary_vector(void) {
  char** end = first_environment;
  while (*end != NULL) ++end;
  for (const unsigned long* entry = (unsigned long*)(end + 1); entry[0] != AT_NULL; entry += 2) {
    if (entry[0] == AT_PAGESZ) report((long)entry[1]);
  }
}

static void* spawn_with_many_variables(void* unused) {
  static char* entries[4001];
  char* words[] = {"true", NULL};
  for (int i = 0; i < 4000; ++i) entries[i] = "NAME=value";
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, "/bin/true", NULL, NULL, words, entries) == 0) waitpid(child, &status, 0);
  if ((child = vfork()) == 0) _exit(execve("/bin/true", words, entries));
  int second = -1;
  waitpid(child, &second, 0);
  report(status | second);
  return unused;
}

static void small_stack(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN > 32768 ? PTHREAD_STACK_MIN : 32768);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, spawn_with_many_variables, NULL) == 0) pthread_join(thread, NULL);
}

static void forbid(long first, long second, long third) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),     BPF_JUMP(BPF_JMP | BPF_JEQ, first, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, second, 2, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, third, 1, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),      BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof steps[0], steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) != 0)
    exit(2);
}

static void without_system_v(void) {
  forbid(SYS_shmget, SYS_shmat, SYS_shmctl);
  execv(command[0], command);
}

static void without_the_hooks_calls(void) {
  forbid(SYS_rt_sigprocmask, SYS_writev, SYS_getuid);
  execv(command[0], command);
}

// Only read, write and exit are left, unless a container's own filter rules that mode out.
static void strict_sandbox(void) {
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) forbid(SYS_rt_sigprocmask, SYS_fstat, SYS_newfstatat);
  write(2, noise, strlen(noise));
  syscall(SYS_exit, 7);
}

static void write_every_way(void) {
  write(2, noise, strlen(noise));
  fputs(noise, stderr);
  fprintf(stderr, "%c%s", noise[0], noise + 1);
  fflush(stderr);
}

static void file_on_2(void) {
  close(2);
  open(command[0], O_WRONLY | O_CREAT, 0600);
  // The redirection of a child that shares this memory says nothing of this process.
  if (vfork() == 0) _exit(dup2(dup(2), 2));
  wait(NULL);
  write_every_way();
}

static void redirected(void) {
  dup2(open(command[0], O_WRONLY | O_CREAT, 0600), 2);
  write_every_way();
}

static void redirected_in_a_child(void) {
  if (fork() == 0) redirected();
  wait(NULL);
}

static void reopened(void) {
  freopen(command[0], "w", stderr);
  write_every_way();
}

int main(int count, char** arguments, char** environment) {
  noise = getenv("NOISE");
  if (count < 2 || noise == NULL) return 2;
  command = arguments + 2;
  first_environment = environment;
#define CASE(name) \
  if (strcmp(arguments[1], #name) == 0) return name(), 0
  CASE(bad_addresses);
  CASE(bad_addresses_in_a_flood);
  CASE(signed_commands);
  CASE(auxiliary_vector);
  CASE(small_stack);
  CASE(without_system_v);
  CASE(without_the_hooks_calls);
  CASE(strict_sandbox);
  CASE(file_on_2);
  CASE(redirected);
  CASE(redirected_in_a_child);
  CASE(reopened);
  return 2;
}
