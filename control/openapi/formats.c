#include "control/openapi/formats.h"

#include <stddef.h>
#include <string.h>

#define DATE                                                                                       \
    "\\d{4}-(02-(0[1-9]|[12]\\d)|(0[469]|11)-(0[1-9]|[12]\\d|30)|(0[13578]|1[02])-(0[1-9]|[12]"    \
    "\\d|3[01]))"
#define TIME "([01]\\d|2[0-3]):[0-5]\\d:([0-5]\\d|60)(\\.\\d+)?([Zz]|[-+]([01]\\d|2[0-3]):[0-5]\\d)"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
#define UUID "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

#define SOME_DATE                                                                                  \
    "(20[0-3]\\d-(0[1-9]|1[0-2])-[012][1-8]|2024-02-29|1970-01-01|1900-01-01|9999-12-30)"
#define SOME_TIME "(1\\d:[0-5]\\d:[0-5]\\d|00:00:00|23:59:59\\.999)(Z|Z|\\+05:30|-08:00)"

/* A server may dial what it is given, so names and addresses are those kept for documentation. */
#define SOME_HOST "[a-z]{1,20}\\.example"
#define SOME_EMAIL "[a-z]{1,20}(\\.[a-z]{2}|\\+[a-z]{2}|)@" SOME_HOST
#define SOME_URI "https://" SOME_HOST "(/[a-z0-9]*(\\?a=1&b=%20|#top|))?"

static const struct format formats[] = {
    {"date", "^" DATE "$", SOME_DATE},
    {"time", "^" TIME "$", SOME_TIME},
    {"date-time", "^" DATE "[Tt ]" TIME "$", SOME_DATE "T" SOME_TIME},
    {"duration", "^P[0-9YMWDTHS.,]+$", "P[1-9]D|PT[1-9]H[1-5]\\dM|PT0S|P1Y2M3D"},
    {"email", "^.+@[^@\\s]+$", SOME_EMAIL},
    {"idn-email", "^.+@[^@\\s]+$", SOME_EMAIL},
    {"hostname", "^[A-Za-z0-9]([A-Za-z0-9.-]{0,252})$", SOME_HOST},
    {"idn-hostname", "^\\S+$", SOME_HOST},
    {"ipv4", "^" IPV4 "$", "192\\.0\\.2\\." OCTET},
    {"ipv6", "^[0-9A-Fa-f.]*:[0-9A-Fa-f:.]+$", "2001:db8(::|::[1-9a-f]{1,4}|(:[0-9a-f]{4}){6})"},
    {"uri", "^[A-Za-z][A-Za-z0-9+.-]*:\\S*$", SOME_URI},
    {"url", "^[A-Za-z][A-Za-z0-9+.-]*:\\S*$", SOME_URI},
    {"iri", "^[A-Za-z][A-Za-z0-9+.-]*:\\S*$", SOME_URI},
    {"uri-reference", "^\\S*$", SOME_URI "|/[a-z]+"},
    {"iri-reference", "^\\S*$", SOME_URI "|/[a-z]+"},
    {"uri-template", "", SOME_URI "|/[a-z]+/\\{id\\}"},
    {"uuid", "^" UUID "$", "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"},
    {"byte", "^[A-Za-z0-9+/\\s]*={0,2}\\s*$", "([A-Za-z0-9+/]{4})+(AA==|AAA=|)"},
    {"json-pointer", "^(/|$)", "(/[a-z]+)+"},
    {"relative-json-pointer", "^\\d", "[0-3](/[a-z]+)*"},
    {"regex", "", "[a-z]+\\.\\*"},
};

const struct format *format_find(const char *name)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}
