/* `set_status`: the status line alone. The editor makes the framing agree with it. */
#include "core/effects/http/effects.h"

#include <string.h>

struct text status_phrase(uint16_t status)
{
    /* llhttp's names are in capitals with underscores, and it aborts on an unknown status. */
    static const struct {
        uint16_t status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {206, "Partial Content"},
        {301, "Moved Permanently"},
        {302, "Found"},
        {303, "See Other"},
        {304, "Not Modified"},
        {307, "Temporary Redirect"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {402, "Payment Required"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {406, "Not Acceptable"},
        {407, "Proxy Authentication Required"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {410, "Gone"},
        {411, "Length Required"},
        {412, "Precondition Failed"},
        {413, "Content Too Large"},
        {414, "URI Too Long"},
        {415, "Unsupported Media Type"},
        {416, "Range Not Satisfiable"},
        {417, "Expectation Failed"},
        {418, "I'm a Teapot"},
        {421, "Misdirected Request"},
        {422, "Unprocessable Content"},
        {423, "Locked"},
        {425, "Too Early"},
        {426, "Upgrade Required"},
        {428, "Precondition Required"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {451, "Unavailable For Legal Reasons"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
        {505, "HTTP Version Not Supported"},
        {507, "Insufficient Storage"},
        {511, "Network Authentication Required"},
    };
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++)
        if (phrases[i].status == status)
            return (struct text){phrases[i].phrase, strlen(phrases[i].phrase)};
    return status >= 400 ? TEXT("Error") : TEXT("Status");
}

bool set_status(struct buffer *head, const struct firing *firing)
{
    struct digits digits;
    struct text text = buffer_text(head);
    size_t start = text_find(text, ' ') + 1;
    size_t end = least(text_find(text, '\r'), text_find(text, '\n'));
    buffer_splice(head, start, end - start, status_phrase(firing->step->set_status));
    buffer_splice(head, start, 0, TEXT(" "));
    return buffer_splice(head, start, 0, text_number(&digits, firing->step->set_status, 10));
}
