/* For LD_PRELOAD. It counts the calls that change a file under FAULT_FOLDER. Before call number KILL_AT it kills the
 * process, and from call number FULL_AT on, writes fail as on a full disk. With ONLY_COMMITS, writes are not counted.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long setting(const char* name) {
  const char* value = getenv(name);
  return value ? strtol(value, NULL, 10) : 0;
}

/* Returns whether the disk is full. */
static int count_change(const char* path) {
  static atomic_long changes;
  const char* folder = getenv("FAULT_FOLDER");
  if (!folder || strncmp(path, folder, strlen(folder)) != 0) return 0;
  const long number = ++changes;
  if (number == setting("KILL_AT")) kill(getpid(), SIGKILL);
  return setting("FULL_AT") > 0 && number >= setting("FULL_AT");
}

static int count_descriptor(int descriptor) {
  char link[64];
  char path[4096] = "";
  const int fits = snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor) > 0;
  return fits && readlink(link, path, sizeof path - 1) > 0 && count_change(path);
}

static int write_fails(int descriptor) {
  if (setting("ONLY_COMMITS") || !count_descriptor(descriptor)) return 0;
  errno = ENOSPC;
  return 1;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

ssize_t write(int file, const void* bytes, size_t count) {
  return write_fails(file) ? -1 : REAL(write)(file, bytes, count);
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t at) {
  return write_fails(file) ? -1 : REAL(pwrite)(file, bytes, count, at);
}

ssize_t pwrite64(int file, const void* bytes, size_t count, off64_t at) { return pwrite(file, bytes, count, at); }

int rename(const char* from, const char* to) {
  count_change(to);
  return REAL(rename)(from, to);
}

int remove(const char* path) {
  count_change(path);
  return REAL(remove)(path);
}

int unlinkat(int folder, const char* name, int flags) {
  count_descriptor(folder);
  return REAL(unlinkat)(folder, name, flags);
}
