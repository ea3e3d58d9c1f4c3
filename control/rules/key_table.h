/* The one table of rule keys, in canonical order. Parsers, printers, the compiler, the checks of
 * combinations, hunt, help, the dashboard and the manual derive from it.
 *
 * Whoever includes this defines KEY. A row has the key's enumerator, its name, its group, its type,
 * the member of `struct rule` or `struct step` that it fills, and then any other members of `struct
 * rules_key`. Choices are in the order of their enum in core/rules/rule.h. */
/* clang-format off */
KEY(SIDE, "side", GROUP_MATCH, TYPE_CHOICE, IN_RULE(match.side), CHOICES("any", "server", "client"),
    .fallback = "any", .example = "client",
    .help = "server: connections that the process accepted; client: those that it dialled")
KEY(PORT, "port", GROUP_MATCH, TYPE_RANGE, IN_RULE(match.ports), .list = true, .minimum = 1,
    .maximum = 65535, .example = "80,8000-8100",
    .help = "the service's port: local if accepted, remote if dialled")
KEY(PEER, "peer", GROUP_MATCH, TYPE_PEER, IN_RULE(match.peers), .list = true,
    .example = "10.0.0.0/8",
    .help = "the other end's address or CIDR block, or a glob on a name that resolves to it")
KEY(UNIX, "unix", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.unix_paths), .list = true, SHORT_TEXT,
    .example = "/run/*.sock",
    .help = "glob on a Unix socket's path; only rules with this key touch such sockets")
KEY(PROCESS, "process", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.processes), .list = true, SHORT_TEXT,
    .example = "nginx",
    .help = "glob on the process's name")
KEY(NODE, "node", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.nodes), .list = true, SHORT_TEXT,
    .example = "db",
    .help = "glob on the name that --name or --service gave the process; !GLOB excludes")
KEY(PEER_NODE, "peer_node", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.peer_nodes), .list = true,
    SHORT_TEXT, .example = "replica-*",
    .help = "the same, for the process at the other end")
KEY(SNI, "sni", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.server_names), .list = true, SHORT_TEXT,
    .example = "*.example.com",
    .help = "glob on the server name of a TLS ClientHello, in any letter case; needs no --tls")
KEY(CONTAINS, "contains", GROUP_MATCH, TYPE_TEXT, IN_RULE(match.contains), .unit = UNIT_MESSAGE,
    SHORT_TEXT, .example = "COMMIT",
    .help = "case-sensitive text that the client sends; the unit is that message and its reply")
KEY(COMMAND, "command", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.command), .unit = UNIT_COMMAND,
    SHORT_TEXT, .example = "COMMIT*",
    .help = "glob on a Redis command or a PostgreSQL statement, in any letter case; the unit is "
            "that command and its reply")
KEY(PER, "per", GROUP_MATCH, TYPE_CHOICE, IN_RULE(match.per_message), CHOICES("message"),
    .first_choice = true, .example = "message",
    .help = "draw for every message and its reply, and not once for the connection")
KEY(METHOD, "method", GROUP_MATCH, TYPE_NAME, IN_RULE(match.methods), .list = true, HTTP,
    SHORT_TEXT, .example = "POST,PUT",
    .help = "the request's method, in any letter case")
KEY(HOST, "host", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.hosts), .list = true, HTTP, SHORT_TEXT,
    .example = "*.example.com",
    .help = "glob on the request's host, with or without the port, in any letter case")
KEY(PATH, "path", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.paths), .list = true, HTTP, SHORT_TEXT,
    .example = "/api/*",
    .help = "glob on the path, without its query")
KEY(EXCLUDE_PATH, "exclude_path", GROUP_MATCH, TYPE_GLOB, IN_RULE(match.exclude_paths),
    .list = true, HTTP, SHORT_TEXT, .example = "/health",
    .help = "glob on paths to leave alone; exclusion wins")
KEY(PATH_REGEX, "path_regex", GROUP_MATCH, TYPE_REGEX, IN_RULE(match.path_regex), HTTP,
    .minimum = 1, .maximum = 1024, .example = "^/users/[0-9]+$",
    .help = "POSIX extended regular expression on the path, unanchored")
KEY(QUERY, "query", GROUP_MATCH, TYPE_PARAMETER, IN_RULE(match.queries), .repeats = true, HTTP,
    SHORT_TEXT, .example = "page=2",
    .help = "a decoded parameter of the query: name, or name=glob")
KEY(HEADER, "header", GROUP_MATCH, TYPE_HEADER, IN_RULE(match.headers), .repeats = true, HTTP,
    SHORT_TEXT, .example = "X-Tenant: 7",
    .help = "a header of the request: Name, or Name: value")
KEY(HEADER_GLOB, "header_glob", GROUP_MATCH, TYPE_HEADER, IN_RULE(match.header_globs),
    .repeats = true, HTTP, SHORT_TEXT, .example = "Authorization: Bearer *",
    .help = "like header, with a glob on the value")
KEY(IF_STATUS, "if_status", GROUP_MATCH, TYPE_RANGE, IN_RULE(match.if_statuses), .list = true, HTTP,
    .minimum = 100, .maximum = 599, .example = "200-299",
    .help = "the real response's status")

KEY(PROBABILITY, "probability", GROUP_WHEN, TYPE_PROBABILITY, IN_RULE(probability),
    .fallback = "100%", .example = "20%",
    .help = "the chance of firing, drawn once per matching unit")
KEY(SKIP, "skip", GROUP_WHEN, TYPE_INTEGER, IN_RULE(skip), .maximum = COUNT_MAX, .fallback = "0",
    .example = "2",
    .help = "let this many matches pass first, before the draw")
KEY(TIMES, "times", GROUP_WHEN, TYPE_INTEGER, IN_RULE(times), .minimum = 1, .maximum = COUNT_MAX,
    .example = "3",
    .help = "fire at most this many times")
KEY(START, "start", GROUP_WHEN, TYPE_DURATION, IN_RULE(start_ns), ANY_DURATION, .fallback = "0s",
    .example = "10s",
    .help = "open the rule's window this long after it is added")
KEY(DURATION, "duration", GROUP_WHEN, TYPE_DURATION, IN_RULE(duration_ns), .minimum = NS_PER_MS,
    ANY_DURATION, .example = "30s",
    .help = "close the window, and end its effects, after this long")
KEY(EVERY, "every", GROUP_WHEN, TYPE_DURATION, IN_RULE(every_ns), .minimum = NS_PER_MS,
    ANY_DURATION, .example = "1m",
    .help = "open the window again at this interval; needs a shorter duration")
KEY(REPEAT, "repeat", GROUP_WHEN, TYPE_CHOICE, IN_RULE(repeat),
    CHOICES("last", "cycle", "none", "random"), .fallback = "last", .example = "cycle",
    .help = "after the last step: stay on it, start again or stop; random draws a step each "
            "time")
KEY(FINAL, "final", GROUP_WHEN, TYPE_BOOLEAN, IN_RULE(final), .fallback = "no", .example = "yes",
    .help = "later rules do not see a unit that this one matched")
KEY(ENABLED, "enabled", GROUP_WHEN, TYPE_BOOLEAN, IN_RULE(enabled), .fallback = "yes",
    .example = "no",
    .help = "whether the rule is in force")
KEY(METADATA, "metadata", GROUP_WHEN, TYPE_JSON, NOWHERE, .maximum = METADATA_MAX_BYTES,
    .example = "{\"ticket\":12}",
    .help = "JSON of your own, kept with the rule")

KEY(STATUS, "status", GROUP_HTTP, TYPE_INTEGER, IN_STEP(statuses), .list = true, HTTP,
    EFFECT(STATUS), .minimum = 200, .maximum = 599, .example = "503",
    .help = "answer with this status, drawn from a list; the real handler never sees the "
            "request",
    PROBES({20, .words = "status=503"},
           {150, .words = "status=429"},
           {145, .words = "status=413 early=yes", .alias = "early", .only = ONLY_UPLOADS}))
KEY(GRPC_STATUS, "grpc_status", GROUP_HTTP, TYPE_CHOICE, IN_STEP(grpc_status), HTTP,
    EFFECT(GRPC_STATUS), .is_numbered = true, .example = "UNAVAILABLE",
    CHOICES("OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
            "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
            "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
            "UNAUTHENTICATED"),
    .help = "answer with this gRPC status, by name or number; body is its message",
    PROBES({15, .words = "grpc_status=UNAVAILABLE", .only = ONLY_GRPC},
           {85, .words = "grpc_status=DEADLINE_EXCEEDED", .only = ONLY_GRPC},
           {155, .words = "grpc_status=RESOURCE_EXHAUSTED", .only = ONLY_GRPC}))
KEY(EARLY, "early", GROUP_HTTP, TYPE_BOOLEAN, IN_STEP(is_early), HTTP, .fallback = "no",
    .example = "yes",
    .help = "send the answer as soon as the request's head is in, and then close",
    .needs = ANSWER_EFFECTS, .without = "needs an answer, such as status=413")
KEY(SET_STATUS, "set_status", GROUP_HTTP, TYPE_INTEGER, IN_STEP(set_status), HTTP,
    EFFECT(SET_STATUS), .minimum = 200, .maximum = 599, .example = "500",
    .help = "change the real response's status",
    PROBES({80, .words = "set_status=500"}))
KEY(BODY, "body", GROUP_HTTP, TYPE_TEXT, IN_STEP(body), HTTP, EFFECT(BODY),
    .maximum = RULES_BODY_MAX_BYTES, .example = "try later",
    .help = "the answer's body; without status, it replaces the real body")
KEY(BODY_FILE, "body_file", GROUP_HTTP, TYPE_FILE, NOWHERE, HTTP, EFFECT(BODY),
    .example = "error.html",
    .help = "body, read once from a file; not through the API")
KEY(SET_HEADER, "set_header", GROUP_HTTP, TYPE_HEADER, IN_STEP(set_headers), .repeats = true, HTTP,
    EFFECT(SET_HEADER), SHORT_TEXT, .example = "Retry-After: 5",
    .help = "add or replace a header")
KEY(REMOVE_HEADER, "remove_header", GROUP_HTTP, TYPE_NAME, IN_STEP(remove_headers), .repeats = true,
    HTTP, EFFECT(REMOVE_HEADER), SHORT_TEXT, .example = "ETag",
    .help = "remove a header")
KEY(HEADER_HAVOC, "header_havoc", GROUP_HTTP, TYPE_NAME, IN_STEP(havoc_headers), .list = true, HTTP,
    EFFECT(HEADER_HAVOC), SHORT_TEXT, .example = "any",
    .help = "delete, reverse or falsify one of these headers; any spares those of framing",
    .wildcard = "any",
    PROBES({280, .words = "header_havoc=any", .is_optional = true}))
KEY(REPLACE, "replace", GROUP_HTTP, TYPE_REPLACEMENT, IN_STEP(replacements), .repeats = true, HTTP,
    EFFECT(REPLACE), SHORT_TEXT, .example = "/true/false/",
    .help = "replace literal text throughout the body; any delimiter will do")
KEY(MUTATE_JSON, "mutate_json", GROUP_HTTP, TYPE_PROBABILITY, IN_STEP(mutate_json), HTTP,
    EFFECT(MUTATE_JSON), .example = "30%",
    .help = "the chance that each leaf of a JSON body is changed; the result is valid JSON",
    PROBES({240, .words = "mutate_json=100%%", .is_optional = true},
           {250, .words = "mutate_json=50%% mutate_kinds=null,type,edge",
            .is_optional = true}))
KEY(MUTATE_KINDS, "mutate_kinds", GROUP_HTTP, TYPE_CHOICE, IN_STEP(mutate_kinds), .list = true,
    HTTP, CHOICES("classic", "null", "type", "edge", "extra"), .fallback = "classic",
    .example = "null,edge",
    .help = "the changes that mutate_json draws from",
    .needs = BIT(EFFECT_MUTATE_JSON), .without = "needs a chance, such as mutate_json=30%")
KEY(MANGLE, "mangle", GROUP_HTTP, TYPE_CHOICE, IN_STEP(mangles), .list = true, HTTP, EFFECT(MANGLE),
    CHOICES("flip_byte", "invalid_encoding", "malformed", "half"), .example = "half",
    .help = "damage the body, and keep its framing valid",
    PROBES({260, .words = "mangle=malformed", .is_optional = true},
           {270, .words = "mangle=flip_byte", .is_optional = true}))
KEY(MANGLE_REQUEST, "mangle_request", GROUP_HTTP, TYPE_CHOICE, IN_STEP(request_mangles),
    .list = true, HTTP, EFFECT(MANGLE_REQUEST),
    CHOICES("flip_byte", "invalid_encoding", "malformed", "half"), .example = "flip_byte",
    .help = "the same for the request's body, in a step whose other effects are on the response")
KEY(TRUNCATE, "truncate", GROUP_HTTP, TYPE_SIZE, IN_STEP(truncate_bytes), HTTP, EFFECT(TRUNCATE),
    .maximum = SIZE_MAX_BYTES, .example = "100B",
    .help = "keep this much of the body, framed as a whole message",
    PROBES({230, .words = "truncate=1B", .is_optional = true},
           {235, .words = "truncate=16B encoded=yes", .alias = "encoded", .is_optional = true}))
KEY(ENCODED, "encoded", GROUP_HTTP, TYPE_BOOLEAN, IN_STEP(is_encoded), HTTP, .fallback = "no",
    .example = "yes",
    .help = "edits of the body act on the bytes as sent, compressed or not",
    .needs = EFFECTS_WITH(BODY_EDITOR), .without = "needs an edit of the body, such as truncate=1kB")
KEY(RECHUNK, "rechunk", GROUP_HTTP, TYPE_SIZE, IN_STEP(rechunk_bytes), HTTP, EFFECT(RECHUNK),
    .minimum = 1, .maximum = 1ULL << 30, .example = "16B",
    .help = "send the body chunked, in chunks of this size",
    PROBES({170, .words = "rechunk=%s", .value = PROBE_PIECE}))
KEY(RATE_LIMIT, "rate_limit", GROUP_HTTP, TYPE_RATE_LIMIT, IN_STEP(rate_limit), HTTP,
    EFFECT(RATE_LIMIT), .example = "10/1m",
    .help = "requests per fixed window and peer address; beyond it, 429 with Retry-After")

KEY(DELAY, "delay", GROUP_BYTES, TYPE_DURATION, IN_STEP(delay_ns), EFFECT(DELAY), ANY_DURATION,
    .example = "200ms",
    .help = "each byte, and the FIN, arrives this late; it does not accumulate",
    PROBES({60, .words = "delay=%s", .value = PROBE_DELAY}))
KEY(JITTER, "jitter", GROUP_BYTES, TYPE_DURATION, IN_STEP(jitter_ns), EFFECT(DELAY), ANY_DURATION,
    .example = "50ms",
    .help = "a further random delay of up to this much; bytes stay in order")
KEY(DELAY_P99, "delay_p99", GROUP_BYTES, TYPE_DURATION, IN_STEP(delay_p99_ns), EFFECT(DELAY),
    ANY_DURATION, .example = "400ms",
    .help = "a long tail: the delay is log-normal, with delay as its median and this as its 99th "
            "percentile",
    PROBES({225, .words = "delay=1ms delay_p99=%s", .value = PROBE_DELAY}))
KEY(BANDWIDTH, "bandwidth", GROUP_BYTES, TYPE_RATE, IN_STEP(bytes_per_s), EFFECT(BANDWIDTH),
    .minimum = 1, .maximum = 8000000000000ULL, .example = "100kB/s",
    .help = "a rate per connection, with no initial burst",
    PROBES({220, .words = "bandwidth=%s/s", .value = PROBE_RATE}))
KEY(SHARED, "shared", GROUP_BYTES, TYPE_BOOLEAN, IN_STEP(shared), .fallback = "no",
    .example = "yes",
    .help = "bandwidth is one budget for all of the rule's connections",
    .needs = BIT(EFFECT_BANDWIDTH), .without = "needs a rate to share, such as bandwidth=1MB/s")
KEY(DRIP, "drip", GROUP_BYTES, TYPE_DRIP, IN_STEP(drip), EFFECT(DRIP), .example = "10B/50ms",
    .help = "pieces of that size at that interval, each its own segment",
    PROBES({100, .words = "drip=%s/1ms", .value = PROBE_PIECE}))
KEY(LOSS, "loss", GROUP_BYTES, TYPE_PROBABILITY, IN_STEP(loss), EFFECT(LOSS), .example = "2%",
    .help = "the chance that each 1,448 bytes stall the stream for 200 ms, doubling while they are "
            "lost again",
    PROBES({215, .words = "loss=%s", .value = PROBE_LOSS, .only = ONLY_BULK}))
KEY(CORRUPT, "corrupt", GROUP_BYTES, TYPE_PROBABILITY, IN_STEP(corrupt), EFFECT(CORRUPT),
    .example = "1%",
    .help = "the chance that each byte has its bits flipped",
    PROBES({290, .words = "corrupt=10%%", .is_optional = true}))
KEY(CUT, "cut", GROUP_BYTES, TYPE_CHOICE, IN_STEP(cut), EFFECT(CUT),
    CHOICES("reset", "close", "half_close", "hang", "goaway", "blackhole"), .example = "reset",
    .help = "send an RST; send a FIN and discard input; end this stream alone; move nothing "
            "until the rule goes; send HTTP/2's GOAWAY; or act as a dead link, on which "
            "keep-alives fail",
    .first_choice = CUT_RESET,
    PROBES({10, .words = "cut=reset", .alias = "reset"},
           {40, .words = "cut=close cut_after=1B", .alias = "close"},
           {50, .words = "cut=hang", .alias = "hang"},
           {65, .words = "cut=goaway", .alias = "goaway", .only = ONLY_HTTP2},
           {70, .words = "cut=reset stream=up", .alias = "reset"},
           {90, .words = "cut=close", .alias = "close"},
           {110, .words = "cut=reset cut_after=1B", .alias = "reset", .only = ONLY_ROUTES},
           {120, .words = "cut=reset cut_after=%s", .value = PROBE_HALF, .alias = "reset",
            .only = ONLY_STREAMS},
           {130, .words = "cut=close cut_after=%s", .value = PROBE_LAST_MESSAGE, .alias = "close",
            .only = ONLY_STREAMS},
           {140, .words = "cut=close cut_after=1B stream=up", .alias = "close"},
           {160, .words = "cut=hang cut_after=1B", .alias = "hang"},
           {165, .words = "cut=blackhole", .alias = "blackhole"},
           {180, .words = "cut=half_close", .alias = "half_close", .only = ONLY_STREAMS}))
KEY(CUT_AFTER, "cut_after", GROUP_BYTES, TYPE_THRESHOLD, IN_STEP(cut_after), .example = "1kB",
    .help = "cut after exactly this size or duration; without it, at the stream's next byte",
    .needs = BIT(EFFECT_CUT), .without = "needs a cut, such as cut=reset")
KEY(AFTER, "after", GROUP_BYTES, TYPE_THRESHOLD, IN_STEP(after), .example = "5s",
    .help = "a size or duration that passes untouched before the byte effects begin",
    .needs = BYTE_EFFECTS,
    .without = "only puts off byte effects such as delay or cut; to put off a rule, use start or "
               "skip")
KEY(CLOSE_DELAY, "close_delay", GROUP_BYTES, TYPE_DURATION, IN_STEP(close_delay_ns),
    EFFECT(CLOSE_DELAY), ANY_DURATION, .example = "2s",
    .help = "hold back the FIN alone",
    PROBES({210, .words = "close_delay=%s", .value = PROBE_DELAY, .only = ONLY_STREAMS}))
KEY(CONNECT, "connect", GROUP_BYTES, TYPE_CHOICE, IN_STEP(connect), EFFECT(CONNECT),
    CHOICES("refuse", "unreachable", "timeout", "accept"), .example = "refuse",
    .help = "fail new connections, which on the server side is emulated just after accept; or "
            "accept a dial with nothing listening, for HTTP rules to answer",
    .first_choice = CONNECT_REFUSE,
    PROBES({30, .words = "connect=refuse"},
           {190, .words = "connect=timeout"}))
KEY(CONNECT_DELAY, "connect_delay", GROUP_BYTES, TYPE_DURATION, IN_STEP(connect_delay_ns),
    EFFECT(CONNECT_DELAY), ANY_DURATION, .example = "2s",
    .help = "new connections are established this late",
    PROBES({200, .words = "connect_delay=%s", .value = PROBE_DELAY}))
KEY(REDIRECT, "redirect", GROUP_BYTES, TYPE_ENDPOINT, IN_STEP(redirect), EFFECT(REDIRECT),
    .example = "127.0.0.1:6380",
    .help = "dial this instead, on the client side")
KEY(TLS, "tls", GROUP_BYTES, TYPE_CHOICE, IN_STEP(tls), EFFECT(TLS),
    CHOICES("expired", "wrong_host", "untrusted", "alert", "stall", "no_close_notify"),
    .example = "expired", .first_choice = TLS_EXPIRED,
    .help = "present a bad certificate, refuse or stall the handshake, or close without TLS's own "
            "notice; needs --tls")

KEY(DNS, "dns", GROUP_BYTES, TYPE_LOOKUP, IN_STEP(dns), EFFECT(DNS), .example = "nxdomain",
    .help = "libc's lookup of a name that peer matches gives nxdomain, servfail, timeout or an "
            "address",
    PROBES({35, .words = "dns=servfail"},
           {195, .words = "dns=nxdomain"}))
KEY(DNS_DELAY, "dns_delay", GROUP_BYTES, TYPE_DURATION, IN_STEP(dns_delay_ns), EFFECT(DNS_DELAY),
    ANY_DURATION, .example = "2s",
    .help = "that lookup takes this much longer",
    PROBES({205, .words = "dns_delay=%s", .value = PROBE_DELAY}))
KEY(PASS, "pass", GROUP_STEP, TYPE_BOOLEAN, NOWHERE, .fallback = "no", .example = "yes",
    .help = "a step with no effect; the word pass alone will do")
KEY(STREAM, "stream", GROUP_STEP, TYPE_CHOICE, IN_STEP(directions), CHOICES("down", "up", "both"),
    .fallback = "down", .example = "up",
    .help = "down is server to client, or the response; up is the other way",
    .first_choice = BIT(DOWN), .needs = BYTE_EFFECTS | HTTP_EFFECTS | TLS_EFFECTS,
    .without = "needs an effect on bytes or HTTP in its step, such as delay=1s")
KEY(COUNT, "count", GROUP_STEP, TYPE_INTEGER, IN_STEP(count), .minimum = 1, .maximum = COUNT_MAX,
    .fallback = "1", .example = "3",
    .help = "use the step this many times; under repeat=random, its weight")
KEY(STEP_METADATA, "step_metadata", GROUP_STEP, TYPE_JSON, NOWHERE, .maximum = METADATA_MAX_BYTES,
    .example = "{\"note\":1}",
    .help = "JSON of your own, kept with the step")
/* clang-format on */
