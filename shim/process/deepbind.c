#include "shim/process/deepbind.h"

#include "shim/attach/attachment.h"
#include "shim/runtime/real.h"

#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define ORIGIN "$ORIGIN"
#define SYMBOL_OF(info) (__WORDSIZE == 64 ? ELF64_R_SYM((uint64_t)(info)) : ELF32_R_SYM(info))

struct object {
    struct link_map *map;
    const ElfW(Sym) * symbols;
    const char *names;
    char *sealed; /* the part that the loader has made read-only */
    size_t sealed_bytes;
};

static struct link_map *object_at(const void *address)
{
    struct link_map *map = NULL;
    return dladdr1(address, &(Dl_info){0}, (void **)&map, RTLD_DL_LINKMAP) ? map : NULL;
}

static uintptr_t dynamic_value(const struct link_map *map, long tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

static void *address_in(const struct link_map *map, uintptr_t offset)
{
    return (void *)(map->l_addr + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* On most machines the loader has added the object's base to such an entry. */
static const void *dynamic_address(const struct link_map *map, long tag)
{
    uintptr_t value = dynamic_value(map, tag);
    return value ? address_in(map, value - (value >= map->l_addr ? map->l_addr : 0)) : NULL;
}

static int find_sealed(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct object *object = context;
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (int i = 0; info->dlpi_addr == object->map->l_addr && i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_GNU_RELRO)
            continue;
        uintptr_t start = segment->p_vaddr & page_mask;
        object->sealed = address_in(object->map, start);
        object->sealed_bytes = ((segment->p_vaddr + segment->p_memsz) & page_mask) - start;
    }
    return 0;
}

/* Before 2.34, glibc has some of its functions in these libraries as well. For a few that tell the
 * time, it hands out the kernel's. */
static bool is_glibcs(const void *function)
{
    const struct link_map *map = object_at(function);
    if (map && map == object_at((void *)getauxval(AT_SYSINFO_EHDR))) /* NOLINT(*-int-to-ptr) */
        return true;
    const char *name = map ? strrchr(map->l_name, '/') : NULL;
    return name && (map == libc.handle || !strcmp(name + 1, LIBPTHREAD_SO) ||
                    !strcmp(name + 1, LIBDL_SO) || !strcmp(name + 1, LIBRT_SO));
}

/* The hook that belongs where `root` and its dependencies would bind that name to glibc, or
 * NULL. */
static void *hook_for(const char *name, void *self, void *root)
{
    void *hook = dlsym(self, name);
    return hook && object_at(hook) == self && is_glibcs(dlsym(root, name)) ? hook : NULL;
}

/* A call's slot may be unbound still. Any other reference is changed only if it is libc's. */
static void redirect(const struct object *object, const char *table, size_t size_bytes,
                     size_t entry_bytes, bool are_calls, void *self, void *root)
{
    for (size_t at = 0; table && at < size_bytes; at += entry_bytes) {
        const ElfW(Rel) *relocation = (const void *)(table + at);
        const ElfW(Sym) *symbol = &object->symbols[SYMBOL_OF(relocation->r_info)];
        const char *name = object->names + symbol->st_name;
        void *hook = *name && symbol->st_shndx == SHN_UNDEF ? hook_for(name, self, root) : NULL;
        void **slot = address_in(object->map, relocation->r_offset);
        if (hook && (are_calls || *slot == dlsym(root, name)))
            *slot = hook;
    }
}

static bool rebind(struct link_map *map, void *self, void *root)
{
    struct object object = {map, dynamic_address(map, DT_SYMTAB), dynamic_address(map, DT_STRTAB),
                            NULL, 0};
    dl_iterate_phdr(find_sealed, &object);
    if (dynamic_value(map, DT_FLAGS) & DF_TEXTREL ||
        mprotect(object.sealed, object.sealed_bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    redirect(&object, dynamic_address(map, DT_JMPREL), dynamic_value(map, DT_PLTRELSZ),
             dynamic_value(map, DT_PLTREL) == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)),
             true, self, root);
    redirect(&object, dynamic_address(map, DT_RELA), dynamic_value(map, DT_RELASZ),
             sizeof(ElfW(Rela)), false, self, root);
    redirect(&object, dynamic_address(map, DT_REL), dynamic_value(map, DT_RELSZ), sizeof(ElfW(Rel)),
             false, self, root);
    mprotect(object.sealed, object.sealed_bytes, PROT_READ);
    return true;
}

/* The first file of that name in the folders that the loader searches for `map`, or "". */
static void search(struct link_map *map, const char *name, char path[PATH_MAX])
{
    Dl_serinfo size;
    Dl_serinfo *folders =
        map && !dlinfo(map, RTLD_DI_SERINFOSIZE, &size) ? malloc(size.dls_size) : NULL;
    bool found = false;
    if (folders) {
        *folders = size;
        dlinfo(map, RTLD_DI_SERINFO, folders);
    }
    for (unsigned i = 0; folders && i < folders->dls_cnt && !found; i++) {
        (void)snprintf(path, PATH_MAX, "%s/%s", folders->dls_serpath[i].dls_name, name);
        found = access(path, R_OK) == 0;
    }
    if (!found)
        *path = '\0';
    free(folders);
}

/* dlopen takes $ORIGIN and RUNPATH from its caller, and that is the shim now. */
static const char *resolve(const char *name, const void *caller, char path[PATH_MAX])
{
    char other[PATH_MAX];
    struct link_map *map = object_at(caller);
    const char *rest = strchr(name, '/');
    if (!rest) {
        search(map, name, path);
        search(object_at(deepbind_open), name, other);
        return *path && strcmp(path, other) != 0 ? path : name;
    }
    if (!map || (strncmp(name, ORIGIN "/", sizeof ORIGIN) != 0 &&
                 strncmp(name, "${ORIGIN}/", sizeof "${ORIGIN}") != 0))
        return name;
    ssize_t size = *map->l_name ? snprintf(other, sizeof other, "%s", map->l_name)
                                : readlink("/proc/self/exe", other, sizeof other);
    const char *slash = size > 0 ? memrchr(other, '/', least((size_t)size, sizeof other)) : NULL;
    return slash && snprintf(path, PATH_MAX, "%.*s%s", (int)(slash - other), other, rest) < PATH_MAX
               ? path
               : name;
}

/* To the hooks of the library that has that address. */
static bool rebind_all(void *root, const void *address)
{
    /* A handle is a link map, and the objects that a dlopen has loaded follow its own. */
    Dl_info own;
    void *self =
        dladdr(address, &own) ? REAL(dlopen)(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool is_done = self;
    for (struct link_map *map = root; map && self; map = map->l_next)
        is_done &= rebind(map, self, root);
    dlerror();
    return is_done;
}

void *deepbind_open(const char *name, int flags, const void *caller)
{
    char path[PATH_MAX];
    void *root = REAL(dlopen)(name, flags | RTLD_NOLOAD);
    if (root)
        return root;
    name = resolve(name, caller, path);
    if (!(root = REAL(dlopen)(name, flags)))
        return NULL;

    if (&snag_clock_library && !rebind_all(root, &snag_clock_library))
        attachment_notice("a library that was loaded with RTLD_DEEPBIND keeps the real time");
    if (attachment.started && !rebind_all(root, deepbind_open))
        attachment_lapse(
            attachment.own_pid, NULL, 0,
            "a library that was loaded with RTLD_DEEPBIND cannot be hooked, so it has no "
            "faults" USE_RELAY);
    return root;
}
