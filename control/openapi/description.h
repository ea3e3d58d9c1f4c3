/* An OpenAPI 3.0 or 3.1 description, and the operations that it lists. */
#ifndef SNAG_CONTROL_OPENAPI_DESCRIPTION_H
#define SNAG_CONTROL_OPENAPI_DESCRIPTION_H

#include <jansson.h>
#include <stdbool.h>

#define OPERATIONS_MAX 10000

struct operation {
    char *name; /* "GET /pets/{id}", which no mutation changes */
    char method[8];
    const char *path;
    char *glob;         /* the path, with a star for each parameter */
    char *prefix;       /* the path of its first server, with no slash at its end */
    json_t *item;       /* its path's object */
    json_t *object;     /* its own */
    json_t *parameters; /* its path's and its own, with references followed */
    json_t *body;       /* likewise, or NULL */
};

struct description {
    json_t *root;
    bool is_3_0;
    json_t *old_paths; /* by the paths that mutations have made of them */
    json_t *targets;   /* by their references */
    json_t *numbers;   /* of the operations, by their names */
    struct operation *operations;
    size_t operation_count;
};

/* On failure these give NULL, and a `problem` with its place, for free(). The second takes over a
 * tree that references_resolve has passed, and `old_paths`, which may be NULL. */
struct description *description_load(const char *path, char **problem);
struct description *description_open(json_t *root, json_t *old_paths, char **problem);

/* Takes NULL. */
void description_close(struct description *description);

/* What the node's `$ref` names, or NULL if it has none. */
json_t *description_target(const struct description *description, const json_t *node);

/* The node, or the end of its chain of references. NULL if that is a circle. */
json_t *description_follow(const struct description *description, const json_t *node);

/* Or NULL. */
const struct operation *description_find(const struct description *description, const char *name);

#endif
