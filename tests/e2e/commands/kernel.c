/* Preloaded, this makes the kernel claim the Landlock version VERSION, or none if that is 0. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long (*real)(long, ...);
    if (number == SYS_landlock_create_ruleset && (int)c == 1) {
        errno = ENOSYS;
        return VERSION ? VERSION : -1;
    }
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
