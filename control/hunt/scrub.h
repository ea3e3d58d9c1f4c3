/* Takes secrets and this machine's paths out of text that is to be shared, and puts them back for
 * a replay. They become {{secret-1}}, {{secret-2}}..., {{home}} and {{tmp}}. */
#ifndef SNAG_CONTROL_HUNT_SCRUB_H
#define SNAG_CONTROL_HUNT_SCRUB_H

#include <jansson.h>
#include <stdbool.h>

#define SECRET_MIN_BYTES 4
#define SECRET_MAX_BYTES 4096

struct scrubber {
    const json_t *secrets; /* an array of strings */
    const json_t *headers; /* names of sensitive headers besides the usual ones, or NULL */
    bool keeps_paths;      /* for text that stays on this machine */
    /* Replacements made so far. */
    size_t secret_count;
    size_t header_count;
    size_t path_count;
};

/* For output and events. Also drops the values of sensitive headers. For free(). */
char *scrub_text(struct scrubber *scrubber, const char *text);

/* The same for what snag has written itself, whose headers stay. For free(). */
char *scrub_values(struct scrubber *scrubber, const char *text);

/* For what must run again: scrub_expand undoes it exactly. For free(). */
char *scrub_reversibly(struct scrubber *scrubber, const char *text);

/* Expands each string in `value`, in place. If the file at `path`, where they came from, needs a
 * secret that was not given, says so and returns false. */
bool scrub_expand(const json_t *secrets, json_t *value, const char *path);

/* Adds to `secrets` the value of each sensitive header that is written out in a string of `value`,
 * as in curl -H 'Cookie: id=1', and says so. */
void scrub_declare_headers(json_t *secrets, const json_t *headers, json_t *value);

/* Applies `change` to each string in `value`, in place. False if it ever returned NULL. */
bool scrub_strings(json_t *value, char *(*change)(void *context, const char *text), void *context);

bool scrub_finds_secret(const json_t *secrets, const char *text);

/* The length of `text` without an ending that a secret begins with. */
size_t scrub_before_cut_secret(const json_t *secrets, const char *text);

#endif
