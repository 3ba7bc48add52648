// writer FILE NOISE SIZE COUNT: writes COUNT pieces of a file to standard error, each of SIZE bytes or, with 0, a line.
// It prints the seconds that took, the bytes, and those of the pieces that were NOISE; then it waits for its input to
// end.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int count, char** arguments) {
  static char block[2 << 20];
  FILE* file = count == 5 ? fopen(arguments[1], "rb") : NULL;
  if (file == NULL) return 2;
  const size_t total = fread(block, 1, sizeof block, file);
  fclose(file);
  const size_t size = strtoul(arguments[3], NULL, 10);
  const size_t noise_size = strlen(arguments[2]);
  size_t at = 0;
  size_t sent = 0;
  size_t noise = 0;
  const double began = now();
  for (unsigned long left = strtoul(arguments[4], NULL, 10); left > 0; --left) {
    if (at == total || at + size > total) at = 0;
    const size_t length = size > 0 ? size : (size_t)((char*)rawmemchr(block + at, '\n') - block) + 1 - at;
    if (length == noise_size && memcmp(block + at, arguments[2], length) == 0) noise += length;
    if (write(STDERR_FILENO, block + at, length) != (ssize_t)length) return 1;
    at += length;
    sent += length;
  }
  printf("%f %zu %zu\n", now() - began, sent, noise);
  fflush(stdout);
  return getchar() != EOF;
}
