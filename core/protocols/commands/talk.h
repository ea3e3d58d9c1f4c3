/* The inside of the layer that finds commands, which its files share.
 *
 * A *dialect* frames one protocol. It cuts each stream into *stretches*, offers each command's text
 * to the rules, and says which replies to expect. With no dialect, a message is a *turn*: what the
 * client sends before the server speaks, with all that the server then says. */
#ifndef SNAG_CORE_PROTOCOLS_COMMANDS_TALK_H
#define SNAG_CORE_PROTOCOLS_COMMANDS_TALK_H

#include "core/protocols/outlet.h"

#define COMMAND_TEXT_BYTES 8192 /* of a command, that a glob sees */

struct stretch {
    enum {
        STRETCH_INVALID,
        STRETCH_UNSETTLED, /* later bytes will tell whose these are */
        STRETCH_SETTLED,   /* they belong to their track's unit */
        STRETCH_LAST,      /* and no later ones do */
        STRETCH_SECRET,    /* what follows is encrypted */
    } kind;
    uint64_t size; /* may reach past the input, over a body that the dialect need not see */
};

/* One stream's way through the layer. */
struct track {
    struct stretch stretch; /* what is left of it */
    struct unit *unit;      /* held, or NULL */
    struct buffer unsettled;
};

/* So many replies of one kind, which are owed to one command or to several that have no fault. */
struct debt {
    struct debt *next;
    struct unit *unit;
    uint64_t count;
    unsigned kind; /* the dialect's */
};

struct talk;

struct dialect {
    enum wire_protocol wire;
    size_t state_bytes;  /* which start zeroed */
    bool has_semicolons; /* one follows each text that is offered, and a glob may end with it */
    /* Whether a client's turn that begins so could be of this protocol. */
    bool (*suits)(struct text start, bool midstream);
    /* The input is not empty. A stretch is empty only if the dialect's state has moved on. */
    struct stretch (*read[DIRECTIONS])(struct talk *talk, struct text input);
    void (*clear)(struct talk *talk); /* may be NULL */
};

extern const struct dialect redis_dialect;
extern const struct dialect postgres_dialect;

struct talk {
    struct layer layer;
    struct scope *scope;
    struct outlet outlet;
    const struct dialect *dialect; /* or NULL */
    void *state;
    struct track tracks[DIRECTIONS];
    struct buffer text; /* the dialect's, for the command in hand */
    struct debt *oldest;
    struct debt *newest;
    uint32_t debts;
    struct unit *lingering; /* the last command's, if it acts on the FIN */

    /* Of the command in hand. */
    uint32_t matched_count;
    uint16_t matched[2 * STACK_MAX]; /* the counters of the rules */
    uint64_t traced_verbs;           /* a bit for the hash of each */
    bool has_leaked;                 /* some of it has gone on unsettled */

    uint64_t told_instance; /* the newest rule that has been reported as blind */
    uint8_t turns_left;     /* in which a dialect is looked for */
    bool midstream;
    bool has_guessed; /* in midstream, a fault was meant for a reply */
    bool is_proven;   /* the dialect has read a whole message */
    bool is_foreign;  /* it is plainly HTTP, or another layer has said why it is closed */
    bool client_spoke_last;
    bool has_failed; /* for want of memory, or of room for debts */
    bool may_hold_up;
    bool takes_turns; /* a rule draws for every message */
};

static inline bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

static inline const struct runtime *talk_runtime(const struct talk *talk)
{
    return talk->scope->snapshot->runtime;
}

/* Makes `unit`, which may be NULL, that of the stream's next stretches. */
static inline void talk_label(struct talk *talk, enum direction direction, struct unit *unit)
{
    unit_hold(unit);
    unit_release(talk->tracks[direction].unit);
    talk->tracks[direction].unit = unit;
}

static inline void talk_prove(struct talk *talk)
{
    talk->is_proven = true;
    scope_set_wire(talk->scope, talk->dialect->wire);
}

/* command.c */

/* Notes what the rules in force want. */
void command_survey(struct talk *talk);

void command_begin(struct talk *talk);

/* Draws the rules that match, for the up track. A command may have several texts. One that `is_cut`
 * is only the start, and one with no data is not known. */
void command_offer(struct talk *talk, struct text text, bool is_cut);

/* Draws the rules for a turn, whose unit is the layer's `standing` one. */
void command_take_turn(struct talk *talk);

/* Reports the rules that need a command's text, and are newer than `instance`, as skipped. */
void command_report_blind(struct talk *talk, uint64_t instance, const char *reason);

/* Ends the unit's firings that have yet to act on its reply, and reports them. It may be NULL. */
void command_miss_reply(struct unit *unit, const char *reason);

/* debts.c */

/* Expects replies to the up track's command. If it `merges`, they may join the debt before. */
void debts_add(struct talk *talk, unsigned kind, uint64_t count, bool merges);

/* That many of the oldest debt's replies have come, or all of them for NEVER. */
void debts_pay(struct talk *talk, uint64_t count);

/* The oldest debt, or NULL. */
struct debt *debts_oldest(struct talk *talk);

/* A reply has come that no command in sight had asked for. */
void debts_note_surplus(struct talk *talk);

/* No more replies will be seen. `reason` is for their faults, or NULL. */
void debts_forget(struct talk *talk, const char *reason);

#endif
