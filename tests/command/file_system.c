// Preloaded into the command, this stands in for a cluster's file system.
//   FLOCK_ERRNO   flock fails with it, unless it is 0.
//   WAIT_AT       The first mkdir of this path, or rename to it, makes the file WAIT_SIGN and waits
//                 until that is gone.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void wait_at(const char* path) {
  static int has_waited;
  const char *wanted = getenv("WAIT_AT"), *sign = getenv("WAIT_SIGN");
  if (has_waited || wanted == NULL || strcmp(path, wanted) != 0) return;
  has_waited = 1;
  close(creat(sign, 0600));
  while (access(sign, F_OK) == 0) usleep(2000);
}

int flock(int descriptor, int operation) {
  const char* failure = getenv("FLOCK_ERRNO");
  if (failure != NULL && atoi(failure) != 0) {
    errno = atoi(failure);
    return -1;
  }
  return ((int (*)(int, int))dlsym(RTLD_NEXT, "flock"))(descriptor, operation);
}

int mkdir(const char* path, mode_t mode) {
  wait_at(path);
  return ((int (*)(const char*, mode_t))dlsym(RTLD_NEXT, "mkdir"))(path, mode);
}

int rename(const char* from, const char* to) {
  wait_at(to);
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(from, to);
}
