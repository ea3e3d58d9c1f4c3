/* The HTTP effects, one to a file. Each reads its own keys from the firing's step. */
#ifndef SNAG_CORE_EFFECTS_HTTP_EFFECTS_H
#define SNAG_CORE_EFFECTS_HTTP_EFFECTS_H

#include "core/protocols/http1/pipeline.h"

/* For choice_mix on a firing's key. */
enum { CHOICE_STATUS = CHOICE_HTTP, CHOICE_HAVOC, CHOICE_JSON };

/* Edits of a body. */
extern const struct stage_kind body_stage;
extern const struct stage_kind replace_stage;
extern const struct stage_kind mutate_json_stage;
extern const struct stage_kind mangle_stage;
extern const struct stage_kind truncate_stage;

/* Edits of a head. Each returns whether it found something to change. */
bool set_status(struct buffer *head, const struct firing *firing);
bool set_header(struct buffer *head, const struct firing *firing);
bool remove_header(struct buffer *head, const struct firing *firing);
bool header_havoc(struct buffer *head, const struct firing *firing);

/* The words that follow a status in its line. */
struct text status_phrase(uint16_t status);

/* A response to be invented in place of the real one. */
struct answer {
    struct firing *firing; /* NULL if there is none */
    uint16_t status;
    uint64_t retry_after_s; /* or 0 */
};

/* The first answer among the unit's firings. Counts the request against their rate limits. */
struct answer answer_choose(struct unit *unit);

/* Adds the answer's head and body to the buffers, and describes it. `request` is what it answers.
 */
struct message answer_write(const struct answer *answer, const struct message *request, bool closes,
                            struct buffer *head, struct buffer *body);

/* Counts a request in its peer's window. Returns how long the peer must wait, or 0 if it may pass.
 */
uint64_t rate_limit_wait_ns(struct unit *unit, struct firing *firing);

#endif
