/* The values of `format` that snag knows for strings. Any other is taken to allow all text. */
#ifndef SNAG_CONTROL_OPENAPI_FORMATS_H
#define SNAG_CONTROL_OPENAPI_FORMATS_H

struct format {
    const char *name;
    const char *accepts; /* a pattern that refuses only what is surely wrong */
    const char *makes;   /* and one whose matches every validator accepts */
};

/* Or NULL. */
const struct format *format_find(const char *name);

#endif
