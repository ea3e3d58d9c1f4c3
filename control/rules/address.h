/* The values of `peer` and `redirect`. A reader returns NULL, or what is wrong with the text. */
#ifndef SNAG_CONTROL_RULES_ADDRESS_H
#define SNAG_CONTROL_RULES_ADDRESS_H

#include "control/rules/rules.h"

#define HOST_ADDRESSES_MAX 64

struct place {
    char host[256];       /* an address in its shortest form, or a name in lower case */
    uint32_t prefix_bits; /* of the 128 */
    uint16_t port;
    bool is_name;
    bool is_glob; /* and then a name too */
};

const char *peer_read(const char *text, struct place *peer);
const char *endpoint_read(const char *text, struct place *endpoint);

/* The canonical spelling of either, for free(). */
char *place_format(const struct place *place);

/* May block on a name. Stores at least one address. */
const char *place_resolve(const struct place *place, struct address addresses[HOST_ADDRESSES_MAX],
                          size_t *count);

#endif
