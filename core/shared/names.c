#include "core/shared/names.h"

#include "core/base/choice.h"

/* An address's names lie in a run of places, which is never left with a gap. */
#define RUN_PLACES 128

void names_spell(char spelled[NAME_BYTES], const char *name)
{
    size_t size = strnlen(name, NAME_BYTES - 1);
    size -= size > 1 && name[size - 1] == '.';
    for (size_t i = 0; i < size; i++)
        spelled[i] = (char)ascii_lower(name[i]);
    spelled[size] = '\0';
}

static size_t place_of(const struct address *address, unsigned step)
{
    return (choice_hash(0, address, sizeof *address) + step) % BOARD_NAMES;
}

/* It is read while another process may write, so the caller compares the version afterwards. */
__attribute__((no_sanitize("thread"))) static bool
copy_name(const struct resolved_name *place, const struct address *address, char name[NAME_BYTES])
{
    const volatile struct resolved_name *racing = place;
    for (size_t i = 0; i < sizeof *address; i++)
        if (racing->address.bytes[i] != address->bytes[i])
            return false;
    for (size_t i = 0; i < NAME_BYTES - 1 && (name[i] = racing->name[i]); i++)
        continue;
    name[NAME_BYTES - 1] = '\0';
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

bool names_next(struct name_table *table, const struct address *address, unsigned *cursor,
                char name[NAME_BYTES])
{
    while (table && *cursor < RUN_PLACES) {
        /* Adding 0 keeps the copy before the second look. */
        struct resolved_name *place = &table->places[place_of(address, (*cursor)++)];
        uint32_t version = atomic_load(&place->version);
        if (!version)
            return false;
        if (version % 2 == 0 && copy_name(place, address, name) &&
            atomic_fetch_add(&place->version, 0) == version)
            return true;
    }
    return false;
}

static struct resolved_name *oldest_place(struct name_table *table, const struct address *address)
{
    struct resolved_name *oldest = NULL;
    for (unsigned step = 0; step < RUN_PLACES; step++) {
        struct resolved_name *place = &table->places[place_of(address, step)];
        uint32_t version = atomic_load(&place->version);
        if (!version)
            return place;
        if (version % 2 == 0 &&
            (!oldest || atomic_load(&place->used_ns) < atomic_load(&oldest->used_ns)))
            oldest = place;
    }
    return oldest;
}

bool names_note(struct name_table *table, const char name[NAME_BYTES],
                const struct address *address, uint64_t now_ns)
{
    char known[NAME_BYTES];
    for (unsigned cursor = 0; names_next(table, address, &cursor, known);)
        if (strcmp(known, name) == 0) {
            atomic_store(&table->places[place_of(address, cursor - 1)].used_ns, now_ns);
            return true;
        }
    for (struct resolved_name *place; (place = oldest_place(table, address));) {
        uint32_t version = atomic_load(&place->version) & ~1U;
        if (place != oldest_place(table, address) ||
            !atomic_compare_exchange_strong(&place->version, &version, version + 1))
            continue;
        place->address = *address;
        memcpy(place->name, name, strlen(name) + 1);
        atomic_store(&place->used_ns, now_ns);
        atomic_store(&place->version, version + 2);
        return !version;
    }
    return false;
}
