/* For LD_PRELOAD. For each read of a file under READ_FOLDER, it appends the rank and the bytes to the file READ_LOG. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static ssize_t counted(int descriptor, ssize_t bytes) {
  const char* folder = getenv("READ_FOLDER");
  const char* rank = getenv("RANK");
  const char* log_name = getenv("READ_LOG");
  char link[64];
  char path[4096] = "";
  if (bytes <= 0 || !folder || !log_name || snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor) < 0)
    return bytes;
  if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, folder, strlen(folder)) != 0) return bytes;
  const int log = open(log_name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (log < 0 || dprintf(log, "%s %zd\n", rank ? rank : "0", bytes) < 0) abort();
  close(log);
  return bytes;
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

ssize_t read(int descriptor, void* into, size_t count) {
  return counted(descriptor, REAL(read)(descriptor, into, count));
}

ssize_t pread(int descriptor, void* into, size_t count, off_t at) {
  return counted(descriptor, REAL(pread)(descriptor, into, count, at));
}

ssize_t pread64(int descriptor, void* into, size_t count, off64_t at) {
  return counted(descriptor, REAL(pread64)(descriptor, into, count, at));
}

ssize_t preadv2(int descriptor, const struct iovec* parts, int count, off_t at, int flags) {
  return counted(descriptor, REAL(preadv2)(descriptor, parts, count, at, flags));
}
