/* Reading, checking, printing and compiling rules. docs/rules.md describes the language.
 *
 * Rules travel as canonical Jansson documents, which every reader returns and every printer takes:
 *
 *     {"seed": "7", "rules": [{"id": "outage", "port": 8080, "method": "GET,POST",
 *       "probability": 0.2, "steps": [{"status": 500, "count": 3}, {"pass": true}]}]}
 *
 * Keys come in the table's order, with defaults left out, and a rule always has `steps`. Counts and
 * probabilities are numbers, yes and no are booleans, and a key that repeats is an array. A list is
 * one string with commas, or a number if it holds just that. Text is literal, with no escapes, or
 * {"base64": "..."} if it is not UTF-8 or holds a NUL. All else is a string, such as "1.5s". An id
 * may hold spaces and punctuation, so encode it in a URL.
 *
 * Beside `rules`, a document may have `seed` (text), `redact_headers` (an array of names) and
 * `metadata` (any JSON). A finding adds the texts `command`, `server`, `options`, `expect`,
 * `fingerprint` and `case_time`, the array of texts `oracle`, and the array of JSON `action`.
 *
 * A function that fails returns NULL or false, and fills `error`. JSON results are new references,
 * and text results are for free(). No argument is changed or kept. Threads may call these at once,
 * on different documents. */
#ifndef SNAG_CONTROL_RULES_RULES_H
#define SNAG_CONTROL_RULES_RULES_H

#include "core/rules/rule.h"

#include <jansson.h>

#define RULES_ID_MAX_BYTES 200
#define RULES_STEPS_MAX 1024
#define RULES_ITEMS_MAX 1024       /* in one list, or of one key that repeats */
#define RULES_VALUE_MAX_BYTES 8192 /* of any value but a body */
#define RULES_BODY_MAX_BYTES (4U << 20)
#define RULES_FILE_MAX_BYTES (64U << 20)

struct rules_error {
    /* The whole message, printable and on one line: "a.ini:3: rule slow: unknown key 'x'; ...". */
    char text[1024];
    /* Its place. What is not known is empty or 0. */
    char rule[RULES_ID_MAX_BYTES + 1];
    char key[64];
    unsigned step; /* from 1 */
    char file[256];
    unsigned line; /* from 1 */
};

/* ---- The key table ---- */

enum key_group { GROUP_MATCH, GROUP_WHEN, GROUP_STEP, GROUP_BYTES, GROUP_HTTP, KEY_GROUPS };

enum key_type {
    TYPE_BOOLEAN,
    TYPE_CHOICE,
    TYPE_INTEGER,
    TYPE_PROBABILITY,
    TYPE_DURATION,
    TYPE_SIZE,
    TYPE_THRESHOLD, /* a size or a duration */
    TYPE_RATE,
    TYPE_DRIP,       /* SIZE/DURATION */
    TYPE_RATE_LIMIT, /* COUNT/DURATION */
    TYPE_RANGE,      /* N or LOW-HIGH */
    TYPE_PEER,
    TYPE_ENDPOINT, /* HOST:PORT */
    TYPE_LOOKUP,   /* a failure, or an address */
    TYPE_GLOB,
    TYPE_REGEX,
    TYPE_NAME, /* of a method or a header */
    TYPE_TEXT,
    TYPE_HEADER,
    TYPE_PARAMETER, /* NAME or NAME=GLOB */
    TYPE_REPLACEMENT,
    TYPE_FILE,
    TYPE_JSON,
    KEY_TYPES
};

/* The C type of the member that a key fills. */
enum member_form {
    FORM_NONE,
    FORM_BOOLEAN,
    FORM_16_BITS,
    FORM_32_BITS, /* for a list of choices, a bit for each */
    FORM_64_BITS,
    FORM_REAL,
    FORM_SPAN,
    FORM_THRESHOLD,
    FORM_RATIO,
    FORM_DESTINATION,
};

/* A step that hunt tries. */
struct probe {
    unsigned rank;     /* the most telling ones have the lowest; 0 ends a list */
    const char *words; /* a format, with %s for `value` */
    /* What hunt works out from its target's traffic. */
    enum {
        PROBE_FIXED,
        PROBE_DELAY,
        PROBE_PIECE,
        PROBE_HALF,
        PROBE_LAST_MESSAGE,
        PROBE_RATE,
        PROBE_LOSS
    } value;
    const char *alias; /* a second name for --faults, or NULL */
    /* For an effect that does not suit every HTTP route, or every other stream. */
    enum { ONLY_ROUTES = 1, ONLY_STREAMS, ONLY_HTTP2, ONLY_GRPC, ONLY_UPLOADS, ONLY_BULK } only;
    /* It is tried on request alone: a program can notice it only if its protocol has checks. */
    bool is_optional;
};

struct rules_key {
    const char *name;
    enum key_group group; /* keys from GROUP_STEP on belong to a step */
    enum key_type type;
    struct {
        enum member_form form;
        size_t offset; /* in the rule or the step */
    } member;
    bool list;                  /* takes items with commas between them */
    bool repeats;               /* may be given again */
    enum unit_kind unit;        /* a rule's unit is the last in that enum among those of its keys */
    uint64_t effects;           /* BIT(enum effect), if it is one */
    uint64_t minimum;           /* in nanoseconds, bytes or units */
    uint64_t maximum;           /* for text, of its length */
    const char *const *choices; /* ends with NULL */
    unsigned first_choice;      /* what the first one is stored as */
    bool is_numbered;           /* a choice may also be given by its place, from 0 */
    const char *wildcard;       /* the item that is stored as an empty list, or NULL */
    const char *fallback;       /* the default, as typed; or NULL */
    const char *example;
    const char *help;
    uint64_t needs;             /* if it modifies effects, its step must have one of these */
    const char *without;        /* what a refusal says otherwise, after the key's name */
    const struct probe *probes; /* or NULL */
};

/* In canonical order. */
extern const struct rules_key rules_keys[];
extern const size_t rules_key_count;

/* Forgives letter case, and `-` for `_`. NULL if there is no such key. */
const struct rules_key *rules_key_find(const char *name);

/* GET /v1/keys: {"keys": [{"name": "delay", "group": "bytes", "scope": "step", "type": "duration",
 * "list": false, "repeats": false, "http": false, "effect": true, "example": "200ms", "help": ...,
 * and where they apply "choices": [...], "default": "...", "minimum": "0s", "maximum": "8760h",
 * "hue": 80}]}. Groups are match, when, step, bytes and http; scopes are rule and step; a type is
 * its enum's name in lower case. */
json_t *rules_keys_json(void);

/* The table for `--help`, by group, within 100 columns. */
char *rules_keys_help(void);

/* ---- Single values, for options. `name` is what a message calls the value: "--time". ---- */

bool rules_parse_duration(const char *name, const char *text, uint64_t *duration_ns,
                          struct rules_error *error);
bool rules_parse_size(const char *name, const char *text, uint64_t *size_bytes,
                      struct rules_error *error);
bool rules_parse_probability(const char *name, const char *text, double *probability,
                             struct rules_error *error);

/* The canonical spellings, which are exact: "1.5s", "4KiB". */
char *rules_format_duration(uint64_t duration_ns);
char *rules_format_size(uint64_t size_bytes);

/* ---- Reading ---- */

/* Whether `body_file` may be read. Nothing that comes through the API may read a file. */
enum rules_files { RULES_NO_FILES, RULES_READ_FILES };

/* One rule. With a NULL `id` it has none, until rules_document_add names it. `body_file` is
 * relative to the working directory. */
json_t *rules_from_words(const char *id, const char *words, enum rules_files files,
                         struct rules_error *error);
json_t *rules_from_argv(const char *id, int count, char *const words[], enum rules_files files,
                        struct rules_error *error);

/* One rule from any JSON spelling, {"words": ...} included. If both `id` and the object give an id,
 * they must agree. Reads no file. */
json_t *rules_canonical_rule(const char *id, const json_t *rule, struct rules_error *error);

/* A document from a document, a bare array of rules, or a transport-fault model. Unnamed rules get
 * the first free `rule-N`. Reads no file. */
json_t *rules_canonical_document(const json_t *document, struct rules_error *error);

/* A document from INI or JSON, whichever the text is. `file` names it in errors, and `body_file` is
 * relative to its folder; it may be NULL. */
json_t *rules_from_text(const char *text, size_t size, const char *file, enum rules_files files,
                        struct rules_error *error);

/* The same from a file, with `body_file` read. "-" is standard input. */
json_t *rules_load_file(const char *path, struct rules_error *error);

/* Only the match keys of `words`, canonical, as an object to merge into a rule: for `--match`.
 * Refuses any other key. NULL or empty words give {}. */
json_t *rules_match_from_words(const char *words, struct rules_error *error);

/* {"rules": []} */
json_t *rules_document_new(void);

/* Appends a copy of a canonical rule to `document`, which this does change. An unnamed one gets the
 * first free `rule-N`. Refuses an id that is there, and more than RULES_MAX rules. */
bool rules_document_add(json_t *document, const json_t *rule, struct rules_error *error);

/* The rule `chaos`. `match` (words) and `faults` (names with commas) may be NULL. */
json_t *rules_chaos(double probability, const char *match, const char *faults,
                    struct rules_error *error);

/* GET /v1/capabilities. */
json_t *rules_capabilities(void);

/* ---- Printing what is canonical. Each form reads back the same, and is safe on a terminal. ----
 */

char *rules_to_ini(const json_t *document);
char *rules_to_words(const json_t *rule);   /* for `--rule`; without the id */
char *rules_to_command(const json_t *rule); /* `snag add ID WORDS...`, quoted for a shell */

/* ---- Compiling ---- */

struct compiled_rule;

/* Compiles a canonical rule that has an id. Host names are resolved now, which may block. */
struct compiled_rule *rules_compile(const json_t *rule, struct rules_error *error);
void rules_compiled_free(struct compiled_rule *compiled); /* takes NULL */

/* What users should know of a rule that has compiled, or NULL. It goes with the rule. */
const char *rules_compiled_warning(const struct compiled_rule *compiled);

/* Its flat form, whose spans only rules_link can resolve. The caller may change `enabled`,
 * `probability` and the daemon's fields, and linking copies them. */
struct rule *rules_compiled_rule(struct compiled_rule *compiled);

/* As rule_step_index, without a linked set. */
int rules_compiled_step_index(const struct compiled_rule *compiled, uint64_t firing, uint64_t draw);

/* One block, for free(), with the rules in that order. Of the set's own fields, only `size_bytes`
 * and `rule_count` are not zero. Fails past RULES_MAX or RULESET_MAX_BYTES. */
struct ruleset *rules_link(struct compiled_rule *const compiled[], size_t count,
                           struct rules_error *error);

#endif
