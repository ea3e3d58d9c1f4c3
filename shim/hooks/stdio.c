/* stdio and aio reach the kernel without passing the other hooks. */
#include "shim/calls/discover.h"
#include "shim/calls/host_close.h"
#include "shim/calls/host_write.h"
#include "shim/process/streams.h"

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's own names, under _FORTIFY_SOURCE */
int __vasprintf_chk(char **text, int level, const char *format, va_list arguments);

static void give_up(int fd, const char *reason)
{
    struct conn *conn = conn_tracked(fd);
    if (conn)
        host_write_give_up(conn, fd, reason);
}

#define AIO_HOOK(name, type)                                                                       \
    SNAG_HOOK int name(struct type *request)                                                       \
    {                                                                                              \
        give_up(request->aio_fildes, "the program uses the socket through aio" USE_RELAY);         \
        return REAL(name)(request);                                                                \
    }

AIO_HOOK(aio_read, aiocb)
AIO_HOOK(aio_read64, aiocb64)
AIO_HOOK(aio_write, aiocb)
AIO_HOOK(aio_write64, aiocb64)

SNAG_HOOK FILE *fdopen(int fd, const char *mode)
{
    give_up(fd, "the program uses the socket through stdio (fdopen)" USE_RELAY);
    return REAL(fdopen)(fd, mode);
}

SNAG_HOOK int fflush(FILE *stream)
{
    streams_notice(stream);
    return REAL(fflush)(stream);
}

SNAG_HOOK int fclose(FILE *stream)
{
    int saved_errno = errno;
    int fd = fileno(stream);
    errno = saved_errno;
    streams_notice(stream);
    if (fd >= 0 && !table_get(fd, ENTRY_OWN))
        host_close(fd, false);
    return REAL(fclose)(stream);
}

SNAG_HOOK int __vdprintf_chk(int fd, int level, const char *format, va_list arguments)
{
    if (!conn_tracked(fd))
        return REAL(vdprintf)(fd, format, arguments);
    char *text;
    int size = __vasprintf_chk(&text, level, format, arguments);
    if (size < 0)
        return size;
    ssize_t sent = 0;
    for (ssize_t done = 0; done < size && sent >= 0; done += sent)
        sent = write(fd, text + done, (size_t)(size - done));
    free(text);
    return sent < 0 ? -1 : size;
}

SNAG_HOOK int vdprintf(int fd, const char *format, va_list arguments)
{
    return __vdprintf_chk(fd, 0, format, arguments);
}

SNAG_HOOK int __dprintf_chk(int fd, int level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = __vdprintf_chk(fd, level, format, arguments);
    va_end(arguments);
    return size;
}

SNAG_HOOK int dprintf(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = __vdprintf_chk(fd, 0, format, arguments);
    va_end(arguments);
    return size;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
