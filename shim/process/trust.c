#include "shim/process/trust.h"

#include "core/base/text.h"
#include "shim/runtime/kernel.h"
#include "shim/runtime/sandbox.h"

#include <pthread.h>

#define NO_ERRAND (-1)

static bool is_program(const char *name)
{
    return strcmp(program_invocation_short_name, name) == 0;
}

/* Most of openssl's commands would put what they read into a file of the user's. */
static bool handles_certificates(void)
{
    char line[256];
    if (!is_program("openssl"))
        return false;
    kernel_read_text("/proc/self/cmdline", line, sizeof line - 1);
    line[sizeof line - 1] = '\0';
    return strncmp(line + strlen(line) + 1, "s_", strlen("s_")) != 0;
}

static int errand_of_library(const void *caller)
{
    Dl_info found;
    if (!caller || !dladdr(caller, &found) || !found.dli_fname)
        return NO_ERRAND;
    const char *name = basename(found.dli_fname);
    struct text file = {name, strlen(name)};
    if (text_begins(file, TEXT("libgnutls")))
        return ERRAND_TRUST;
    return text_begins(file, TEXT("libcrypto")) ? ERRAND_TRUST_FOR_OPENSSL : NO_ERRAND;
}

/* JKS has a magic number. PKCS12 is a long sequence that begins with the version 3. */
static bool is_keystore(int fd)
{
    char start[8];
    if (pread(fd, start, sizeof start, 0) != sizeof start)
        return false;
    size_t size_bytes = start[1] & 3;
    return memcmp(start, "\xfe\xed\xfe\xed", 4) == 0 ||
           (start[0] == 0x30 && (start[1] & 0x80) &&
            memcmp(start + 2 + size_bytes, "\2\1\3", 3) == 0);
}

static bool is_named(int fd)
{
    const struct file_identity *files = errand_first_desk.files;
    struct stat status;
    if (!files->inode || !kernel_stat(fd, "", &status))
        return false;
    for (const struct file_identity *file = files; file < files + DESK_FILES; file++)
        if (file->inode == status.st_ino && file->device == status.st_dev)
            return true;
    return false;
}

static int errand_for(int fd, const void *caller)
{
    int errand = errand_of_library(caller);
    if (errand == NO_ERRAND && is_named(fd))
        errand = ERRAND_TRUST;
    if (errand == NO_ERRAND && !caller && is_program("java") && is_keystore(fd))
        errand = ERRAND_TRUST_FOR_JAVA;
    return errand == NO_ERRAND || handles_certificates() ? NO_ERRAND : errand;
}

void trust_review(int fd, const void *caller)
{
    int saved_errno = errno;
    int errand = sandbox_allows(NEED_ALL) ? errand_for(fd, caller) : NO_ERRAND;
    if (errand != NO_ERRAND) {
        int state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
        struct errand_call call =
            errand_begin(&errand_first_desk, (struct desk_request){.errand = (uint32_t)errand}, fd);
        errand_end(call, false);
        if (call.answer >= 0) {
            REAL(dup3)(call.answer, fd, REAL(fcntl64)(fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
            REAL(close)(call.answer);
        }
        pthread_setcancelstate(state, NULL);
    }
    errno = saved_errno;
}
