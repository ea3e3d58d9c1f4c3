/* One file of a description, in YAML or JSON, as a tree of JSON values. */
#ifndef SNAG_CONTROL_OPENAPI_YAML_H
#define SNAG_CONTROL_OPENAPI_YAML_H

#include "core/base/text.h"

#include <jansson.h>

#define YAML_LEVELS_MAX 200

/* A new reference, in which no object or array stands twice. Or else NULL, and `problem`, for
 * free(), is such as "api.yaml:3:7: ...". */
json_t *yaml_read(struct text text, const char *file, char **problem);

#endif
