/* The one table of rule keys. Parsers, printers, help, the dashboard and the manual derive from it.
 * Choices are in the order of their enum in core/rules/rule.h. */
#include "control/rules/keys.h"

#include "control/rules/spelling.h"

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define COUNT_MAX 1000000000000ULL
#define SHORT_TEXT .minimum = 1, .maximum = RULES_VALUE_MAX_BYTES
#define ANY_DURATION .maximum = DURATION_MAX_NS
#define METADATA_MAX_BYTES 65536

/* clang-format off */
const struct rules_key rules_keys[KEYS] = {
    [KEY_SIDE] = {"side", GROUP_MATCH, TYPE_CHOICE, CHOICES("any", "server", "client"),
        .fallback = "any", .example = "client",
        .help = "server: connections that the process accepted; client: those that it dialled"},
    [KEY_PORT] = {"port", GROUP_MATCH, TYPE_RANGE, .list = true, .minimum = 1, .maximum = 65535,
        .example = "80,8000-8100",
        .help = "the service's port: local if accepted, remote if dialled"},
    [KEY_PEER] = {"peer", GROUP_MATCH, TYPE_PEER, .list = true, .example = "10.0.0.0/8",
        .help = "the other end's address or CIDR block, or a host name, resolved when the rule is "
                "added"},
    [KEY_UNIX] = {"unix", GROUP_MATCH, TYPE_GLOB, .list = true, SHORT_TEXT,
        .example = "/run/*.sock",
        .help = "glob on a Unix socket's path; only rules with this key touch such sockets"},
    [KEY_PROCESS] = {"process", GROUP_MATCH, TYPE_GLOB, .list = true, SHORT_TEXT,
        .example = "nginx", .help = "glob on the process's name"},
    [KEY_CONTAINS] = {"contains", GROUP_MATCH, TYPE_TEXT, SHORT_TEXT, .example = "COMMIT",
        .help = "case-sensitive text that the client sends; the unit is that message and its reply"},
    [KEY_METHOD] = {"method", GROUP_MATCH, TYPE_NAME, .list = true, .http = true, SHORT_TEXT,
        .example = "POST,PUT", .help = "the request's method, in any letter case"},
    [KEY_HOST] = {"host", GROUP_MATCH, TYPE_GLOB, .list = true, .http = true, SHORT_TEXT,
        .example = "*.example.com",
        .help = "glob on the request's host, with or without the port, in any letter case"},
    [KEY_PATH] = {"path", GROUP_MATCH, TYPE_GLOB, .list = true, .http = true, SHORT_TEXT,
        .example = "/api/*", .help = "glob on the path, without its query"},
    [KEY_EXCLUDE_PATH] = {"exclude_path", GROUP_MATCH, TYPE_GLOB, .list = true, .http = true,
        SHORT_TEXT, .example = "/health", .help = "glob on paths to leave alone; exclusion wins"},
    [KEY_PATH_REGEX] = {"path_regex", GROUP_MATCH, TYPE_REGEX, .http = true, .minimum = 1,
        .maximum = 1024, .example = "^/users/[0-9]+$",
        .help = "POSIX extended regular expression on the path, unanchored"},
    [KEY_HEADER] = {"header", GROUP_MATCH, TYPE_HEADER, .repeats = true, .http = true, SHORT_TEXT,
        .example = "X-Tenant: 7", .help = "a header of the request: Name, or Name: value"},
    [KEY_IF_STATUS] = {"if_status", GROUP_MATCH, TYPE_RANGE, .list = true, .http = true,
        .minimum = 100, .maximum = 599, .example = "200-299",
        .help = "the real response's status"},

    [KEY_PROBABILITY] = {"probability", GROUP_WHEN, TYPE_PROBABILITY, .fallback = "100%",
        .example = "20%", .help = "the chance of firing, drawn once per matching unit"},
    [KEY_SKIP] = {"skip", GROUP_WHEN, TYPE_INTEGER, .maximum = COUNT_MAX, .fallback = "0",
        .example = "2", .help = "let this many matches pass first, before the draw"},
    [KEY_TIMES] = {"times", GROUP_WHEN, TYPE_INTEGER, .minimum = 1, .maximum = COUNT_MAX,
        .example = "3", .help = "fire at most this many times"},
    [KEY_START] = {"start", GROUP_WHEN, TYPE_DURATION, ANY_DURATION, .fallback = "0s",
        .example = "10s", .help = "open the rule's window this long after it is added"},
    [KEY_DURATION] = {"duration", GROUP_WHEN, TYPE_DURATION, .minimum = NS_PER_MS, ANY_DURATION,
        .example = "30s", .help = "close the window, and end its effects, after this long"},
    [KEY_EVERY] = {"every", GROUP_WHEN, TYPE_DURATION, .minimum = NS_PER_MS, ANY_DURATION,
        .example = "1m", .help = "open the window again at this interval; needs a shorter duration"},
    [KEY_REPEAT] = {"repeat", GROUP_WHEN, TYPE_CHOICE, CHOICES("last", "cycle", "none", "random"),
        .fallback = "last", .example = "cycle",
        .help = "after the last step: stay on it, start again or stop; random draws a step each "
                "time"},
    [KEY_FINAL] = {"final", GROUP_WHEN, TYPE_BOOLEAN, .fallback = "no", .example = "yes",
        .help = "later rules do not see a unit that this one matched"},
    [KEY_ENABLED] = {"enabled", GROUP_WHEN, TYPE_BOOLEAN, .fallback = "yes", .example = "no",
        .help = "whether the rule is in force"},
    [KEY_METADATA] = {"metadata", GROUP_WHEN, TYPE_JSON, .maximum = METADATA_MAX_BYTES,
        .example = "{\"ticket\":12}", .help = "JSON of your own, kept with the rule"},

    [KEY_STATUS] = {"status", GROUP_HTTP, TYPE_INTEGER, .list = true, .http = true,
        .effects = BIT(EFFECT_STATUS), .minimum = 200, .maximum = 599, .example = "503",
        .help = "answer with this status, drawn from a list; the real handler never sees the "
                "request"},
    [KEY_SET_STATUS] = {"set_status", GROUP_HTTP, TYPE_INTEGER, .http = true,
        .effects = BIT(EFFECT_SET_STATUS), .minimum = 200, .maximum = 599, .example = "500",
        .help = "change the real response's status"},
    [KEY_BODY] = {"body", GROUP_HTTP, TYPE_TEXT, .http = true, .effects = BIT(EFFECT_BODY),
        .maximum = RULES_BODY_MAX_BYTES, .example = "try later",
        .help = "the answer's body; without status, it replaces the real body"},
    [KEY_BODY_FILE] = {"body_file", GROUP_HTTP, TYPE_FILE, .http = true,
        .effects = BIT(EFFECT_BODY), .example = "error.html",
        .help = "body, read once from a file; not through the API"},
    [KEY_SET_HEADER] = {"set_header", GROUP_HTTP, TYPE_HEADER, .repeats = true, .http = true,
        .effects = BIT(EFFECT_SET_HEADER), SHORT_TEXT, .example = "Retry-After: 5",
        .help = "add or replace a header"},
    [KEY_REMOVE_HEADER] = {"remove_header", GROUP_HTTP, TYPE_NAME, .repeats = true, .http = true,
        .effects = BIT(EFFECT_REMOVE_HEADER), SHORT_TEXT, .example = "ETag",
        .help = "remove a header"},
    [KEY_HEADER_HAVOC] = {"header_havoc", GROUP_HTTP, TYPE_NAME, .list = true, .http = true,
        .effects = BIT(EFFECT_HEADER_HAVOC), SHORT_TEXT, .example = "any",
        .help = "delete, reverse or falsify one of these headers; any spares those of framing"},
    [KEY_REPLACE] = {"replace", GROUP_HTTP, TYPE_REPLACEMENT, .repeats = true, .http = true,
        .effects = BIT(EFFECT_REPLACE), SHORT_TEXT, .example = "/true/false/",
        .help = "replace literal text throughout the body; any delimiter will do"},
    [KEY_MUTATE_JSON] = {"mutate_json", GROUP_HTTP, TYPE_PROBABILITY, .http = true,
        .effects = BIT(EFFECT_MUTATE_JSON), .example = "30%",
        .help = "the chance that each leaf of a JSON body is changed; the result is valid JSON"},
    [KEY_MUTATE_KINDS] = {"mutate_kinds", GROUP_HTTP, TYPE_CHOICE, .list = true, .http = true,
        CHOICES("classic", "null", "type", "edge", "extra"), .fallback = "classic",
        .example = "null,edge", .help = "the changes that mutate_json draws from"},
    [KEY_MANGLE] = {"mangle", GROUP_HTTP, TYPE_CHOICE, .http = true, .effects = BIT(EFFECT_MANGLE),
        CHOICES("flip_byte", "invalid_encoding", "malformed", "half"), .example = "half",
        .help = "damage the body, and keep its framing valid"},
    [KEY_TRUNCATE] = {"truncate", GROUP_HTTP, TYPE_SIZE, .http = true,
        .effects = BIT(EFFECT_TRUNCATE), .maximum = SIZE_MAX_BYTES, .example = "100B",
        .help = "keep this much of the body, framed as a whole message"},
    [KEY_RECHUNK] = {"rechunk", GROUP_HTTP, TYPE_SIZE, .http = true,
        .effects = BIT(EFFECT_RECHUNK), .minimum = 1, .maximum = 1ULL << 30, .example = "16B",
        .help = "send the body chunked, in chunks of this size"},
    [KEY_RATE_LIMIT] = {"rate_limit", GROUP_HTTP, TYPE_RATE_LIMIT, .http = true,
        .effects = BIT(EFFECT_RATE_LIMIT), .example = "10/1m",
        .help = "requests per fixed window and peer address; beyond it, 429 with Retry-After"},

    [KEY_DELAY] = {"delay", GROUP_BYTES, TYPE_DURATION, .effects = BIT(EFFECT_DELAY), ANY_DURATION,
        .example = "200ms",
        .help = "each byte, and the FIN, arrives this late; it does not accumulate"},
    [KEY_JITTER] = {"jitter", GROUP_BYTES, TYPE_DURATION, .effects = BIT(EFFECT_DELAY),
        ANY_DURATION, .example = "50ms",
        .help = "a further random delay of up to this much; bytes stay in order"},
    [KEY_BANDWIDTH] = {"bandwidth", GROUP_BYTES, TYPE_RATE, .effects = BIT(EFFECT_BANDWIDTH),
        .minimum = 1, .maximum = 8000000000000ULL, .example = "100kB/s",
        .help = "a rate per connection, with no initial burst"},
    [KEY_SHARED] = {"shared", GROUP_BYTES, TYPE_BOOLEAN, .fallback = "no", .example = "yes",
        .help = "bandwidth is one budget for all of the rule's connections"},
    [KEY_DRIP] = {"drip", GROUP_BYTES, TYPE_DRIP, .effects = BIT(EFFECT_DRIP),
        .example = "10B/50ms", .help = "pieces of that size at that interval, each its own segment"},
    [KEY_CORRUPT] = {"corrupt", GROUP_BYTES, TYPE_PROBABILITY, .effects = BIT(EFFECT_CORRUPT),
        .example = "1%", .help = "the chance that each byte has its bits flipped"},
    [KEY_CUT] = {"cut", GROUP_BYTES, TYPE_CHOICE, .effects = BIT(EFFECT_CUT),
        CHOICES("reset", "close", "half_close", "hang"), .example = "reset",
        .help = "send an RST; send a FIN and discard input; end this stream alone; or move nothing "
                "until the rule goes"},
    [KEY_CUT_AFTER] = {"cut_after", GROUP_BYTES, TYPE_THRESHOLD, .example = "1kB",
        .help = "cut after exactly this size or duration; without it, at the stream's next byte"},
    [KEY_AFTER] = {"after", GROUP_BYTES, TYPE_THRESHOLD, .example = "5s",
        .help = "a size or duration that passes untouched before the byte effects begin"},
    [KEY_CLOSE_DELAY] = {"close_delay", GROUP_BYTES, TYPE_DURATION,
        .effects = BIT(EFFECT_CLOSE_DELAY), ANY_DURATION, .example = "2s",
        .help = "hold back the FIN alone"},
    [KEY_CONNECT] = {"connect", GROUP_BYTES, TYPE_CHOICE, .effects = BIT(EFFECT_CONNECT),
        CHOICES("refuse", "unreachable", "timeout"), .example = "refuse",
        .help = "fail new connections; on the server side, emulated just after accept"},
    [KEY_CONNECT_DELAY] = {"connect_delay", GROUP_BYTES, TYPE_DURATION,
        .effects = BIT(EFFECT_CONNECT_DELAY), ANY_DURATION, .example = "2s",
        .help = "new connections are established this late"},
    [KEY_REDIRECT] = {"redirect", GROUP_BYTES, TYPE_ENDPOINT, .effects = BIT(EFFECT_REDIRECT),
        .example = "127.0.0.1:6380", .help = "dial this instead, on the client side"},

    [KEY_PASS] = {"pass", GROUP_STEP, TYPE_BOOLEAN, .fallback = "no", .example = "yes",
        .help = "a step with no effect; the word pass alone will do"},
    [KEY_STREAM] = {"stream", GROUP_STEP, TYPE_CHOICE, CHOICES("down", "up", "both"),
        .fallback = "down", .example = "up",
        .help = "down is server to client, or the response; up is the other way"},
    [KEY_COUNT] = {"count", GROUP_STEP, TYPE_INTEGER, .minimum = 1, .maximum = COUNT_MAX,
        .fallback = "1", .example = "3",
        .help = "use the step this many times; under repeat=random, its weight"},
    [KEY_STEP_METADATA] = {"step_metadata", GROUP_STEP, TYPE_JSON, .maximum = METADATA_MAX_BYTES,
        .example = "{\"note\":1}", .help = "JSON of your own, kept with the step"},
};
/* clang-format on */

const size_t rules_key_count = KEYS;

const struct rules_key *rules_key_find(const char *name)
{
    for (const struct rules_key *key = rules_keys; key < rules_keys + KEYS; key++)
        if (same_name(name, key->name))
            return key;
    return NULL;
}
