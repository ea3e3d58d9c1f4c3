/* The routes of the master switch, the spike and the seed. */
#include "control/daemon/routes.h"
#include "control/util/clock.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SPIKE_NS (30 * NS_PER_S)

void route_read_state(struct api_request *call)
{
    reply_json(call->request, STATUS_OK, daemon_state(call->daemon));
}

/* Members that cannot be set pass, so that the state can be sent back as it came. */
static bool has_only_known_members(const struct api_request *call)
{
    if (!json_is_object(call->body))
        return reply_error(call->request, STATUS_BAD_REQUEST, "the state must be a JSON object");
    json_t *state = daemon_state(call->daemon);
    void *member = json_object_iter(call->body);
    while (member && json_object_get(state, json_object_iter_key(member)))
        member = json_object_iter_next(call->body, member);
    json_decref(state);
    return !member || reply_error(call->request, STATUS_BAD_REQUEST,
                                  "unknown member '%.64s'; the state takes enabled, spike and seed",
                                  json_object_iter_key(member));
}

static bool read_enabled(const struct api_request *call, bool *enabled)
{
    const json_t *value = json_object_get(call->body, "enabled");
    if (!value)
        return true;
    *enabled = json_is_true(value);
    return json_is_boolean(value) ||
           reply_error(call->request, STATUS_BAD_REQUEST, "enabled takes true or false");
}

static bool read_spike(const struct api_request *call, uint64_t *until_ns)
{
    const json_t *value = json_object_get(call->body, "spike");
    if (!value)
        return true;
    uint64_t duration_ns = json_is_true(value) ? DEFAULT_SPIKE_NS : 0;
    struct rules_error error = {.text = "spike takes true, false or a duration such as \"10s\""};
    const char *text = json_string_value(value);
    bool is_text = text && strlen(text) == json_string_length(value);
    if (!json_is_boolean(value) &&
        !(is_text && rules_parse_duration("spike", text, &duration_ns, &error)))
        return reply_error(call->request, STATUS_BAD_REQUEST, "%s", error.text);
    *until_ns = duration_ns ? clock_now_ns() + duration_ns : 0;
    return true;
}

static bool read_seed(const struct api_request *call, char **seed)
{
    json_t *value = json_object_get(call->body, "seed");
    if (!value)
        return true;
    struct rules_error error = {0};
    *seed = rulebook_read_seed(value, &error);
    return *seed || reply_error(call->request, STATUS_BAD_REQUEST, "%s", error.text);
}

void route_change_state(struct api_request *call)
{
    struct rulebook *book = &call->daemon->book;
    bool enabled = book->enabled;
    uint64_t spike_until_ns = book->spike_until_ns;
    char *seed = NULL;
    if (has_only_known_members(call) && read_enabled(call, &enabled) &&
        read_spike(call, &spike_until_ns) && read_seed(call, &seed)) {
        rulebook_set_state(book, enabled, spike_until_ns, seed);
        route_read_state(call);
    }
    free(seed);
}
