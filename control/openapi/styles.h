/* How a parameter's value is written in a path, a query, a header, a cookie or a form. */
#ifndef SNAG_CONTROL_OPENAPI_STYLES_H
#define SNAG_CONTROL_OPENAPI_STYLES_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct style {
    const char *place; /* a value of `in`; the first style of each is its default */
    const char *name;
    const char *start;
    const char *between;  /* the items of a value that is not exploded */
    const char *exploded; /* and of one that is */
    const char *reserved; /* what an item cannot hold, if the first of those two is used */
    bool is_named;
    bool explodes; /* by default */
};

extern const struct style styles[]; /* ends with a zeroed one */

/* NULL if the parameter's place has no such style. */
const struct style *style_of(const json_t *parameter);
bool style_explodes(const json_t *parameter);

/* Whether every reader would get the value back from what style_write makes of it. */
bool style_can_carry(const json_t *parameter, const json_t *value);
void style_write(FILE *out, const json_t *parameter, const json_t *value);

/* A string as it is, and any other value as JSON. For free(). */
char *style_text(const json_t *value);

/* Percent-encodes all but letters, digits, -._~ and the characters of `kept`. */
void style_write_encoded(FILE *out, const char *text, const char *kept);

#endif
