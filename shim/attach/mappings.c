#include "shim/attach/mappings.h"

#include "core/shared/layout.h"
#include "shim/runtime/guard.h"
#include "shim/runtime/kernel.h"

#include <string.h>
#include <sys/mman.h>

#define BOARD_START_BYTES offsetof(struct board, blocks[0].draws)
#define NODES_BYTES (sizeof(struct board) - offsetof(struct board, node_table))
#define BOARD_ANCHOR_OFFSET (BOARD_START_BYTES - PIECE_BYTES)

static struct {
    struct lock lock;
    char *published_anchor;
    char *board_anchor;
    struct slot_block *_Atomic slots[BOARD_BLOCKS];
    struct slot_block *slot_addresses[BOARD_BLOCKS]; /* kept for the next daemon's */
    struct draw_block *_Atomic draws[BOARD_BLOCKS];
    struct name_table *_Atomic names;
    struct node_table *_Atomic nodes;
} pieces;

static void *map(void *address, size_t size, int protection, int file, size_t offset)
{
    void *memory =
        mmap(address, size, protection,
             (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (address ? MAP_FIXED : 0),
             file, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static void unmap(const void *memory, size_t size)
{
    if (memory && size)
        munmap((void *)memory, size);
}

/* Maps the bytes that lie `distance` past the anchor's end, at `address` if that is not NULL. */
static void *reach(char **anchor, size_t distance, size_t size, void *address)
{
    char *grown = mremap(*anchor, PIECE_BYTES, PIECE_BYTES + distance + size, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED)
        return NULL;
    *anchor = grown;
    unmap(grown + PIECE_BYTES, distance);
    char *piece = grown + PIECE_BYTES + distance;
    if (!address)
        return piece;
    if (mremap(piece, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address) != MAP_FAILED)
        return address;
    unmap(piece, size);
    return NULL;
}

static bool has_size(int file, size_t size)
{
    struct stat status;
    return kernel_stat(file, "", &status) && (size_t)status.st_size == size;
}

static void forget_pieces(void)
{
    for (size_t block = 0; block < BOARD_BLOCKS; block++) {
        if (atomic_exchange(&pieces.slots[block], NULL) && block)
            map(pieces.slot_addresses[block], sizeof(struct slot_block), PROT_READ | PROT_WRITE, -1,
                0);
        unmap(atomic_exchange(&pieces.draws[block], NULL), sizeof(struct draw_block));
    }
    unmap(atomic_exchange(&pieces.names, NULL), sizeof(struct name_table));
    unmap(atomic_exchange(&pieces.nodes, NULL), NODES_BYTES);
    unmap(pieces.published_anchor, PIECE_BYTES);
    unmap(pieces.board_anchor, PIECE_BYTES);
}

static const char *map_starts(const int files[2], struct mappings *mappings)
{
    struct board *board =
        map(mappings->board, BOARD_START_BYTES, PROT_READ | PROT_WRITE, files[1], 0);
    const struct published_rules *published_rules =
        board ? map((void *)mappings->published_rules, PIECE_BYTES, PROT_READ, files[0], 0) : NULL;
    if (!published_rules) {
        unmap(mappings->board ? NULL : board, BOARD_START_BYTES);
        return "out of memory";
    }
    madvise(board, BOARD_START_BYTES, MADV_DONTDUMP);
    *mappings = (struct mappings){published_rules, board};
    return NULL;
}

const char *mappings_adopt(const int files[2], struct mappings *mappings)
{
    static const char other_version[] = "the daemon is of another version of snag";
    if (!has_size(files[0], sizeof(struct published_rules)) ||
        !has_size(files[1], BOARD_FILE_BYTES))
        return other_version;
    char *published_anchor = map(NULL, PIECE_BYTES, PROT_READ, files[0], 0);
    char *board_anchor =
        map(NULL, PIECE_BYTES, PROT_READ | PROT_WRITE, files[1], BOARD_ANCHOR_OFFSET);
    const char *failure = "out of memory";
    if (published_anchor && board_anchor)
        failure = ((struct published_rules *)published_anchor)->layout_version == LAYOUT_VERSION
                      ? map_starts(files, mappings)
                      : other_version;
    if (failure) {
        unmap(published_anchor, PIECE_BYTES);
        unmap(board_anchor, PIECE_BYTES);
        return failure;
    }
    if (pieces.board_anchor)
        forget_pieces();
    pieces.published_anchor = published_anchor;
    pieces.board_anchor = board_anchor;
    pieces.slots[0] = &mappings->board->blocks[0].connections;
    return NULL;
}

static void *reach_board(size_t offset, size_t size, void *address)
{
    return reach(&pieces.board_anchor, offset - BOARD_START_BYTES, size, address);
}

struct slot_block *mappings_slots(uint32_t block)
{
    if (atomic_load(&pieces.slots[block]))
        return pieces.slots[block];
    lock_take(&pieces.lock);
    if (!pieces.slots[block])
        pieces.slots[block] = reach_board(offsetof(struct board, blocks[block].connections),
                                          sizeof(struct slot_block), pieces.slot_addresses[block]);
    if (pieces.slots[block])
        pieces.slot_addresses[block] = pieces.slots[block];
    lock_drop(&pieces.lock);
    return pieces.slots[block];
}

struct draw_block *mappings_draws(uint32_t block)
{
    if (atomic_load(&pieces.draws[block]))
        return pieces.draws[block];
    lock_take(&pieces.lock);
    if (!pieces.draws[block])
        pieces.draws[block] = reach_board(offsetof(struct board, blocks[block].draws),
                                          sizeof(struct draw_block), NULL);
    lock_drop(&pieces.lock);
    return pieces.draws[block];
}

struct name_table *mappings_names(void)
{
    if (atomic_load(&pieces.names))
        return pieces.names;
    lock_take(&pieces.lock);
    if (!pieces.names)
        pieces.names = reach_board(offsetof(struct board, names), sizeof(struct name_table), NULL);
    lock_drop(&pieces.lock);
    return pieces.names;
}

struct node_table *mappings_nodes(void)
{
    if (atomic_load(&pieces.nodes))
        return pieces.nodes;
    lock_take(&pieces.lock);
    if (!pieces.nodes)
        pieces.nodes = reach_board(offsetof(struct board, node_table), NODES_BYTES, NULL);
    lock_drop(&pieces.lock);
    return pieces.nodes;
}

bool mappings_copy_set(void *copy, uint32_t offset, uint32_t size_bytes)
{
    size_t lead = offset % PIECE_BYTES;
    lock_take(&pieces.lock);
    const char *piece = reach(&pieces.published_anchor, offset - lead, lead + size_bytes, NULL);
    lock_drop(&pieces.lock);
    if (piece)
        memcpy(copy, piece + lead, size_bytes);
    unmap(piece, lead + size_bytes);
    return piece != NULL;
}

char *mappings_open_cells(union pushback pushback)
{
    size_t offset = sizeof(struct board) + (size_t)pushback.first_cell * PUSHBACK_CELL_BYTES;
    lock_take(&pieces.lock);
    char *cells = reach_board(offset, pushback.size_bytes, NULL);
    lock_drop(&pieces.lock);
    return cells;
}

void mappings_close_cells(char *cells, union pushback pushback, bool erases)
{
    if (cells && erases)
        madvise(cells, pushback.size_bytes, MADV_REMOVE);
    unmap(cells, pushback.size_bytes);
}
