/* JavaScript regular expressions, as POSIX extended ones that match the same paths. */
#ifndef SNAG_CONTROL_RULES_JS_REGEX_H
#define SNAG_CONTROL_RULES_JS_REGEX_H

/* Returns NULL and sets `posix`, for free(); or returns what cannot be expressed. */
const char *js_regex_translate(const char *pattern, char **posix);

#endif
