/* Reads the first line of a request or a response, split anywhere, and keeps only its facts.
 *
 * It fails at the first byte that cannot be HTTP/1.x, so that no other protocol is held up. */
#ifndef SNAG_CORE_PROTOCOLS_HTTP1_START_LINE_H
#define SNAG_CORE_PROTOCOLS_HTTP1_START_LINE_H

#include "core/base/text.h"

#define METHOD_MAX_BYTES 20

enum scan { SCAN_MORE, SCAN_DONE, SCAN_FAILED };

/* Starts zeroed. */
struct start_line {
    uint8_t step;
    uint8_t step_bytes;
    bool is_http_1_0;
    bool is_http_2; /* which is why it failed */
    uint16_t status;
    uint8_t method_size;
    char method[METHOD_MAX_BYTES];
};

/* These move `input` past what belongs to the line. */
enum scan start_line_scan_request(struct start_line *line, struct text *input);
enum scan start_line_scan_response(struct start_line *line, struct text *input);

/* Whether a request's method, as far as it has come, is one that is in general use. */
bool start_line_is_familiar(const struct start_line *line);

#endif
