/* Runs the HTTP layer for a test in another language. Each line of input is a JSON object:
 *
 *     {"rules": "WORDS\nWORDS", "side": "client", "skips": true}    begins a connection
 *     {"up": HEX} or {"down": HEX}                                  feeds it; "" is the FIN
 *
 * and is answered with what that made the layer emit: {"up": HEX, "down": HEX, "ended": BOOLEAN},
 * where `ended` is about the down stream. */
#include "tests/unit/support/rig.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[DIRECTIONS] = {[UP] = "up", [DOWN] = "down"};

static void begin(struct rig *rig, const json_t *order)
{
    if (rig->layer)
        rig_close(rig);
    struct ruleset *set = rig_compile(json_string_value(json_object_get(order, "rules")));
    bool in_client = strcmp(json_string_value(json_object_get(order, "side")), "client") == 0;
    rig_open(rig, &http1_protocol, set, 1, in_client ? SIDE_CLIENT : SIDE_SERVER, false);
    rig->skips = json_is_true(json_object_get(order, "skips"));
    free(set);
}

static void feed(struct rig *rig, enum direction direction, const char *hex)
{
    size_t size = strlen(hex) / 2;
    if (!size) {
        http1_protocol.finish(rig->layer, direction);
        return;
    }
    unsigned char *bytes = malloc(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    rig_feed(rig, direction, bytes, size);
    free(bytes);
}

static void obey(struct rig *rig, const json_t *order)
{
    if (json_object_get(order, "rules"))
        begin(rig, order);
    size_t reported[DIRECTIONS] = {rig->out[DOWN].size, rig->out[UP].size};
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        const char *hex = json_string_value(json_object_get(order, names[direction]));
        if (hex)
            feed(rig, direction, hex);
    }

    printf("{");
    for (enum direction direction = DOWN; direction < DIRECTIONS; direction++) {
        printf("\"%s\": \"", names[direction]);
        for (size_t i = reported[direction]; i < rig->out[direction].size; i++)
            printf("%02x", (unsigned char)rig->out[direction].data[i]);
        printf("\", ");
    }
    printf("\"ended\": %s}\n", rig->out[DOWN].ended ? "true" : "false");
    fflush(stdout);
}

int main(void)
{
    static struct rig rig;
    for (json_t *order; (order = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL));) {
        obey(&rig, order);
        json_decref(order);
    }
    if (rig.layer)
        rig_close(&rig);
    return 0;
}
