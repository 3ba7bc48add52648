// starter HOW: writes NOISE and a word to standard error in the named way, or starts itself in that way to do so.
#define _GNU_SOURCE
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int print_list(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vfprintf(stderr, format, arguments);
  va_end(arguments);
  return length;
}

int main(int count, char** arguments) {
  const char* how = count > 1 ? arguments[1] : "";
  const char* noise = getenv("NOISE");
  if (noise == NULL) return 2;
  const int size = (int)strlen(noise);
  char* self = arguments[0];
  char* again[] = {self, "write", NULL};
  char line[4096];
  snprintf(line, sizeof line, "'%s' \"write\"", self);
  pid_t child = 0;
  int wrong = 0;
#define WAY(name) if (strcmp(how, name) == 0)
  WAY("write") wrong = write(STDERR_FILENO, noise, size) != size;
  WAY("fwrite") wrong = fwrite(noise, 1, size, stderr) != (size_t)size;
  WAY("fputs") wrong = fputs(noise, stderr) < 0;
  WAY("fprintf") wrong = fprintf(stderr, "%c%s", noise[0], noise + 1) != size;
  WAY("vfprintf") wrong = print_list("%c%s", noise[0], noise + 1) != size;
  WAY("execv") execv(self, again);
  WAY("execve") execve(self, again, environ);
  WAY("execvp") execvp("starter", again);
  WAY("execvpe") execvpe("starter", again, environ);
  WAY("execl") execl(self, self, "write", NULL);
  WAY("execle") execle(self, self, "write", NULL, environ);
  WAY("execlp") execlp("starter", self, "write", NULL);
  WAY("posix_spawn") return posix_spawn(&child, self, NULL, NULL, again, environ) || wait(NULL) < 0;
  WAY("posix_spawnp") return posix_spawnp(&child, "starter", NULL, NULL, again, environ) || wait(NULL) < 0;
  WAY("system") return system(line) != 0;
  WAY("popen") return pclose(popen(line, "r")) != 0;
  WAY("environment") for (char** entry = environ; *entry != NULL; ++entry) puts(*entry);
  fprintf(stderr, "%s %d\n", "kept", wrong);
  return 0;
}
