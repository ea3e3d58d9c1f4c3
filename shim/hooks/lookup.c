/* The calls that find the addresses of a name. */
#include "shim/calls/host_lookup.h"
#include "shim/runtime/real.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* freeaddrinfo frees the canonical name by itself. */
static void give_canonical_name(struct addrinfo *first, const char *name)
{
    char *copy = first->ai_canonname ? strdup(name) : NULL;
    if (!copy)
        return;
    free(first->ai_canonname);
    first->ai_canonname = copy;
}

SNAG_HOOK int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                          struct addrinfo **found)
{
    struct host_lookup lookup;
    if (hints && (hints->ai_flags & AI_NUMERICHOST))
        return REAL(getaddrinfo)(name, service, hints, found);
    host_lookup_begin(&lookup, name);
    if (lookup.outcome != LOOKUP_REAL)
        return lookup.outcome == LOOKUP_NO_NAME ? EAI_NONAME : EAI_AGAIN;
    int status = REAL(getaddrinfo)(lookup.asked, service, hints, found);
    if (status && host_lookup_stub(&lookup))
        status = REAL(getaddrinfo)(lookup.asked, service, hints, found);
    if (status)
        return status == EAI_ADDRFAMILY && lookup.asked != name ? EAI_NODATA : status;
    if (lookup.asked != name)
        give_canonical_name(*found, name);
    host_lookup_found(&lookup, *found);
    return 0;
}

static int error_of(const struct host_lookup *lookup)
{
    return lookup->outcome == LOOKUP_NO_NAME ? HOST_NOT_FOUND : TRY_AGAIN;
}

/* A `family` of AF_UNSPEC stands for the function that takes none. */
static struct hostent *ask(const char *name, int family)
{
    return family ? REAL(gethostbyname2)(name, family) : REAL(gethostbyname)(name);
}

static struct hostent *find_entry(const char *name, int family)
{
    struct host_lookup lookup;
    host_lookup_begin(&lookup, name);
    if (lookup.outcome != LOOKUP_REAL) {
        h_errno = error_of(&lookup);
        return NULL;
    }
    struct hostent *entry = ask(lookup.asked, family);
    if (!entry && host_lookup_stub(&lookup))
        entry = ask(lookup.asked, family);
    host_lookup_found_entry(&lookup, entry);
    return entry;
}

SNAG_HOOK struct hostent *gethostbyname(const char *name)
{
    return find_entry(name, AF_UNSPEC);
}

SNAG_HOOK struct hostent *gethostbyname2(const char *name, int family)
{
    return family ? find_entry(name, family) : REAL(gethostbyname2)(name, family);
}

/* What the caller of a function with _r gives it to fill. */
struct entry_room {
    struct hostent *entry;
    char *buffer;
    size_t size;
    struct hostent **found;
    int *error;
};

static int ask_into(const char *name, int family, struct entry_room room)
{
    return family ? REAL(gethostbyname2_r)(name, family, room.entry, room.buffer, room.size,
                                           room.found, room.error)
                  : REAL(gethostbyname_r)(name, room.entry, room.buffer, room.size, room.found,
                                          room.error);
}

static int fill_entry(const char *name, int family, struct entry_room room)
{
    struct host_lookup lookup;
    host_lookup_begin(&lookup, name);
    if (lookup.outcome != LOOKUP_REAL) {
        *room.found = NULL;
        h_errno = *room.error = error_of(&lookup);
        return lookup.outcome == LOOKUP_NO_NAME ? 0 : (errno = EAGAIN);
    }
    int status = ask_into(lookup.asked, family, room);
    if (status != ERANGE && !*room.found && host_lookup_stub(&lookup))
        status = ask_into(lookup.asked, family, room);
    host_lookup_found_entry(&lookup, status ? NULL : *room.found);
    return status;
}

SNAG_HOOK int gethostbyname_r(const char *name, struct hostent *entry, char *buffer, size_t size,
                              struct hostent **found, int *error)
{
    return fill_entry(name, AF_UNSPEC, (struct entry_room){entry, buffer, size, found, error});
}

SNAG_HOOK int gethostbyname2_r(const char *name, int family, struct hostent *entry, char *buffer,
                               size_t size, struct hostent **found, int *error)
{
    return family ? fill_entry(name, family, (struct entry_room){entry, buffer, size, found, error})
                  : REAL(gethostbyname2_r)(name, family, entry, buffer, size, found, error);
}

SNAG_HOOK int getaddrinfo_a(int mode, struct gaicb *list[], int count, struct sigevent *event)
{
    host_lookup_unseen("the process resolves names with getaddrinfo_a, which snag does not follow");
    return REAL(getaddrinfo_a)(mode, list, count, event);
}
