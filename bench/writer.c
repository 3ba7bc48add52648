// writer FILE SIZE COUNT ROUNDS: writes pieces of a file to standard error, each of SIZE bytes or, with 0, a line.
//
// In each round it writes COUNT of them with the `write` that the loader gave it, and the same with glibc's own, and
// prints the two times. So a change in the machine's load falls on both alike. Then it waits for its input to end.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef ssize_t (*Write)(int, const void*, size_t);

static char block[2 << 20];
static size_t total;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_to_write(Write function, size_t size, unsigned long count) {
  lseek(STDERR_FILENO, 0, SEEK_SET);  // A file stays small, so that no time goes to the disk.
  const double began = now();
  for (size_t at = 0; count > 0; --count) {
    if (at == total || at + size > total) at = 0;
    const size_t length = size > 0 ? size : (size_t)((char*)rawmemchr(block + at, '\n') - block) + 1 - at;
    if (function(STDERR_FILENO, block + at, length) != (ssize_t)length) exit(1);
    at += length;
  }
  return now() - began;
}

int main(int count, char** arguments) {
  FILE* file = count == 5 ? fopen(arguments[1], "rb") : NULL;
  if (file == NULL) return 2;
  total = fread(block, 1, sizeof block, file);
  fclose(file);
  const Write functions[] = {write, (Write)dlsym(dlopen(LIBC_SO, RTLD_LAZY), "write")};
  for (unsigned long round = strtoul(arguments[4], NULL, 10); round > 0; --round) {
    double seconds[2];
    for (unsigned long turn = round; turn < round + 2; ++turn) {
      seconds[turn % 2] =
          seconds_to_write(functions[turn % 2], strtoul(arguments[2], NULL, 10), strtoul(arguments[3], NULL, 10));
    }
    printf("%.9f/%.9f ", seconds[1], seconds[0]);
  }
  printf("%s\n", functions[0] == functions[1] ? "plain" : "hooked");
  fflush(stdout);
  return getchar() != EOF;
}
