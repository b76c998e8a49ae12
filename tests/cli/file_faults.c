// Preloaded into the program, to make its scratch files misbehave as $FAULT says, and to count its direct requests.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int in_flight, most_in_flight, requests, flushes, early_flushes;

static int has(const char* fault) { return strcmp(getenv("FAULT"), fault) == 0; }
static int is_direct(int file) { return (fcntl(file, F_GETFL) & O_DIRECT) != 0; }

static int refuse(int error) {
  errno = error;
  return -1;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (has("no-direct") && (flags & O_DIRECT) != 0) return refuse(EINVAL);
  if (has("no-unnamed") && (flags & O_TMPFILE) == O_TMPFILE) return refuse(EOPNOTSUPP);
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

static ssize_t request(long call, int file, const void* bytes, size_t count, off_t offset) {
  if (!is_direct(file)) return syscall(call, file, bytes, count, offset);
  const int number = ++requests;
  if (has("fails")) return refuse(EIO);
  if (has("drops") && number % 4 == 3) return count;
  if (has("strays") && call == SYS_pwrite64) syscall(call, file, bytes, count, offset + count);
  if (has("short") && count > 4096) count = 4096;
  const int now = ++in_flight;
  for (int most = most_in_flight; now > most && !atomic_compare_exchange_weak(&most_in_flight, &most, now);) continue;
  if (has("slow")) usleep(100000);
  const ssize_t moved = syscall(call, file, bytes, count, offset);
  --in_flight;
  return moved;
}

ssize_t pread(int file, void* bytes, size_t count, off_t offset) {
  return request(SYS_pread64, file, bytes, count, offset);
}

ssize_t pwrite(int file, const void* bytes, size_t count, off_t offset) {
  return request(SYS_pwrite64, file, bytes, count, offset);
}

int fdatasync(int file) {
  if (is_direct(file)) ++*(in_flight == 0 ? &flushes : &early_flushes);
  return syscall(SYS_fdatasync, file);
}

__attribute__((destructor)) static void report(void) {
  if (requests == 0) return;
  fprintf(stderr, "%d requests, %d at once, %d flushes, %d early\n", requests, most_in_flight, flushes, early_flushes);
}
