#include "control/relay/tls/verdict.h"

#include "control/relay/doorway.h"
#include "control/relay/tie.h"
#include "control/relay/tls/trust.h"
#include "control/util/text.h"
#include "core/base/choice.h"
#include "core/protocols/http1/request.h"

#include <arpa/inet.h>
#include <openssl/x509v3.h>

#define PROBLEMS 128
#define LESSON_PROBES 16

static const char *const lessons[LESSONS] = {
    [LESSON_CLIENT_CERTIFICATE] = "the server asks for a client certificate, so its TLS passes "
                                  "unopened; turn that off for the test, or match by sni or port",
    [LESSON_OTHER_CERTIFICATE] = "the server has another certificate for that name than "
                                 "--tls-cert, so its TLS passes unopened",
    [LESSON_VERIFIES] = "the client verifies this server, which snag cannot, so its TLS now passes "
                        "unopened; give its CA to --tls-ca, or use --tls-except",
    [LESSON_BINDS] = "the client binds its login to the server's certificate, so its TLS now "
                     "passes unopened; turn channel binding off",
};

static const struct address *server_address(const struct endpoints *ends)
{
    return ends->side == SIDE_CLIENT ? &ends->peer : &ends->local;
}

static uint64_t server_of(const struct bridge *bridge)
{
    const struct scope *scope = &bridge->plan.scope;
    const struct address *host = server_address(&scope->ends);
    uint64_t key = choice_hash(scope->ends.port << 2 | scope->ends.side, host, sizeof *host);
    struct text preamble = buffer_text(&bridge->doorway.preamble);
    key = choice_hash(key, preamble.data, text_find(preamble, '\n'));
    return choice_hash(key, scope->server_name, strlen(scope->server_name));
}

/* A word on the board is a server's key, whose remainder by LESSONS is replaced by the lesson. This
 * gives the server's word, or else one for it to take. */
static _Atomic uint64_t *find_word(uint64_t server)
{
    _Atomic uint64_t *word = NULL;
    for (uint64_t i = 0; i < LESSON_PROBES; i++) {
        word = &tie.board->lessons[(server / LESSONS + i) % BOARD_LESSONS];
        if (!atomic_load(word) || atomic_load(word) / LESSONS == server / LESSONS)
            break;
    }
    return word;
}

const char *verdict_learn(const struct bridge *bridge, enum lesson lesson)
{
    uint64_t server = server_of(bridge);
    atomic_store(find_word(server), server - server % LESSONS + lesson);
    return lessons[lesson];
}

static const char *recall(const struct bridge *bridge)
{
    uint64_t server = server_of(bridge);
    uint64_t word = atomic_load(find_word(server));
    return word / LESSONS == server / LESSONS ? lessons[word % LESSONS] : NULL;
}

/* A client sends no name to an address, and some send none at all. */
static bool is_listed(const struct bridge *bridge, const char *globs)
{
    const struct scope *scope = &bridge->plan.scope;
    char name[SERVER_NAME_BYTES] = "";
    if (!globs || *scope->server_name)
        return tls_names_match(globs, scope->server_name);
    if (doorway_preamble(bridge) == OPENER_CONNECT) {
        struct request request;
        request_parse(&request, buffer_text(&bridge->doorway.preamble));
        struct text host = text_first(request.authority, sizeof name - 1);
        const char *colon = host.size ? memrchr(host.data, ':', host.size) : NULL;
        memcpy(name, host.data ?: "", colon ? (size_t)(colon - host.data) : host.size);
        return tls_names_match(globs, name);
    }
    const struct address *host = server_address(&scope->ends);
    bool is_v4 = address_is_v4(host);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, host->bytes + (is_v4 ? 12 : 0), name, sizeof name);
    bool is_localhost = strcmp(name, "127.0.0.1") == 0 || strcmp(name, "::1") == 0;
    return tls_names_match(globs, name) || (is_localhost && tls_names_match(globs, "localhost"));
}

static bool has_name(X509 *certificate, const char *name)
{
    return !*name || X509_check_host(certificate, name, 0, 0, NULL) == 1 ||
           X509_check_ip_asc(certificate, name, 0) == 1;
}

static bool is_served(const struct bridge *bridge)
{
    return bridge->plan.scope.ends.side == SIDE_SERVER;
}

const char *verdict_on_hello(const struct bridge *bridge, const struct hello *hello)
{
    if (is_listed(bridge, tie.tls->except))
        return "--tls-except leaves this TLS connection closed";
    if (tie.tls->hosts && !is_listed(bridge, tie.tls->hosts))
        return "--tls-hosts does not name this server, so its TLS stays closed";
    if (hello->highest_version < TLS1_2_VERSION)
        return "the client offers nothing newer than TLS 1.1, which passes unopened";
    /* The relay gives no tickets. A server may insist on its own, as FTP does. */
    if (hello->resumes && !is_served(bridge))
        return "the client resumes a TLS session that snag did not open, so it passes too; turn "
               "its session cache off";
    if (is_served(bridge) && bridge->facade && !tie.tls->key)
        return REASON_NO_CERTIFICATE;
    if (is_served(bridge) && bridge->facade &&
        !has_name(sk_X509_value(tie.tls->chain, 0), hello->name))
        return "--tls-cert is not for the name that the client asks for, so its TLS passes "
               "unopened";
    return recall(bridge);
}

static const char *reason_for(int problem)
{
    static char *reasons[PROBLEMS];
    char **reason = &reasons[problem < PROBLEMS ? problem : X509_V_ERR_UNSPECIFIED];
    return *reason = *reason
                         ?: text_printf("the server's certificate fails (%.48s), so its TLS passes "
                                        "unopened; give its CA to --tls-ca, or its name to "
                                        "--tls-hosts",
                                        X509_verify_cert_error_string(problem));
}

struct verdict verdict_on_server(const struct bridge *bridge, STACK_OF(X509) * chain,
                                 STACK_OF(X509) * links)
{
    X509 *real = sk_X509_value(chain, 0);
    bool has_own = is_served(bridge) && tie.tls->key;
    if (!real)
        return (struct verdict){.reason =
                                    "the server has no certificate, so its TLS passes unopened"};
    int problem = trust_vouch(chain, links);
    if (has_own && X509_cmp(real, sk_X509_value(tie.tls->chain, 0)) == 0)
        return (struct verdict){.is_own = true};
    if (is_served(bridge) && bridge->facade)
        return (struct verdict){.reason = verdict_learn(bridge, LESSON_OTHER_CERTIFICATE)};
    /* The leaf has the real names, so a client that checks them fails in any case. */
    if (doorway_preamble(bridge) == OPENER_POSTGRES || tie.tls->hosts)
        return (struct verdict){.is_own = has_own && !problem, .is_unsigned = problem != X509_V_OK};
    if (!problem && !has_name(real, bridge->plan.scope.server_name))
        problem = X509_V_ERR_HOSTNAME_MISMATCH;
    return (struct verdict){problem ? reason_for(problem) : NULL, .is_own = has_own};
}
