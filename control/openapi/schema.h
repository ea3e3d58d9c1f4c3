/* Whether a value fits a schema: JSON Schema 2020-12, or the dialect of OpenAPI 3.0. */
#ifndef SNAG_CONTROL_OPENAPI_SCHEMA_H
#define SNAG_CONTROL_OPENAPI_SCHEMA_H

#include "control/openapi/description.h"
#include "core/rules/rule.h"

enum fit { FIT_NO, FIT_YES, FIT_UNSURE };

struct misfit {
    char text[512]; /* such as: /0/name breaks type: "string" */
};

/* A request, which goes UP, must fit however the description is read. A response gets the benefit
 * of each doubt. `schema` and `misfit` may be NULL. */
enum fit schema_check(const struct description *description, const json_t *schema,
                      const json_t *value, enum direction direction, struct misfit *misfit);

/* Whether an object's property is readOnly in a request, or writeOnly in a response. */
bool schema_withholds(const struct description *description, const json_t *schema, const char *name,
                      enum direction direction);

/* A set of types. A number is an integer or a fraction. */
enum {
    KIND_NULL = 1,
    KIND_BOOLEAN = 2,
    KIND_INTEGER = 4,
    KIND_FRACTION = 8,
    KIND_STRING = 16,
    KIND_ARRAY = 32,
    KIND_OBJECT = 64,
    KIND_ANY = 127,
};

/* Those that the schema's own `type` and `nullable` allow. */
unsigned schema_kinds(const struct description *description, const json_t *schema);

struct bound {
    long double value;
    bool is_exclusive;
};

/* Narrows two bounds by the schema's own keywords, and its format. */
void schema_narrow(const json_t *schema, struct bound *low, struct bound *high);

/* In code points. */
size_t schema_length(const char *text, size_t size);

#endif
