#include "control/relay/tls/handshake.h"

#include "control/relay/doorway.h"
#include "control/relay/finish.h"
#include "control/relay/tie.h"
#include "control/relay/tls/redial.h"
#include "control/relay/tls/sessions.h"
#include "control/relay/tls/trust.h"
#include "control/relay/tls/verdict.h"
#include "control/tls/authority.h"
#include "control/util/file.h"
#include "control/util/memory.h"

#include <arpa/inet.h>
#include <stdlib.h>

#define TRUST_PATIENCE_NS (200 * NS_PER_MS)
#define TRUST_POLL_NS (NS_PER_MS / 4)
#define HASTY_CLOSE_NS NS_PER_S
/* A fatal handshake_failure, in the clear. */
#define ALERT_RECORD TEXT("\x15\x03\x03\x00\x02\x02\x28")
#define SCRAM_BINDING "p=tls-server-end-point"

static const char refusal[] =
    "the client refused snag's certificate; if it pins a key or has its CA built in, use "
    "--tls-except, or have it trust 'snag ca'";
static const char hasty_close[] =
    "the client left at once, so it may have refused snag's certificate; if it pins a key or has "
    "its CA built in, use --tls-except, or have it trust 'snag ca'";

enum handshake_step {
    READING_HELLO,
    WAITING,
    WITH_SERVER,
    JUDGING,
    STUBBING,
    WITH_CLIENT,
    REDIALLING
};

struct handshake {
    enum handshake_step step;
    struct buffer records; /* that the client has sent */
    struct buffer message;
    struct hello hello;
    struct redial redial;
    uint64_t began_ns;
    uint64_t next_ns;
    bool is_unsigned;
};

void handshake_begin(struct bridge *bridge, struct text bytes)
{
    struct handshake *handshake = bridge->handshake = allocate(1, sizeof *handshake);
    handshake->records = handshake->message = HEAP_BUFFER;
    handshake->began_ns = bridge_now_ns(bridge);
    buffer_add(&handshake->records, bytes);
}

void handshake_drop(struct bridge *bridge)
{
    if (!bridge->handshake)
        return;
    buffer_clear(&bridge->handshake->records);
    buffer_clear(&bridge->handshake->message);
    free(bridge->handshake);
    bridge->handshake = NULL;
}

/* The first firing with that fault, marked as applied if it `applies`. */
static bool has_fault(struct bridge *bridge, enum tls_fault fault, bool applies)
{
    FOR_LIVE_FIRINGS (firing, bridge->plan.unit)
        if (firing->step->tls == fault && !firing->skipped) {
            if (applies)
                firing_applied(bridge->plan.unit, firing);
            return true;
        }
    return false;
}

static unsigned flaws_of(struct bridge *bridge, bool applies)
{
    return (has_fault(bridge, TLS_EXPIRED, applies) ? LEAF_EXPIRED : 0) |
           (has_fault(bridge, TLS_WRONG_HOST, applies) ? LEAF_MISNAMED : 0) |
           (has_fault(bridge, TLS_UNTRUSTED, applies) ? LEAF_UNSIGNED : 0);
}

static void notify(struct bridge *bridge, const char *reason)
{
    scope_report(&bridge->plan.scope, EVENT_NOTICE, NULL, reason);
}

static void veil(struct bridge *bridge, const char *reason)
{
    plan_veil(&bridge->plan, UNITS_INSIDE, reason);
    flow_follow_plan(bridge_flow(bridge));
}

static void pass_hello(struct bridge *bridge)
{
    const struct buffer *records = &bridge->handshake->records;
    flow_offer(bridge_flow(bridge), UP, records->data, records->size);
    bridge->has_traffic = true;
    bridge->doorway.turns_left = 0;
    handshake_drop(bridge);
}

static void pass_through(struct bridge *bridge, const char *reason)
{
    struct handshake *handshake = bridge->handshake;
    veil(bridge, reason);
    if (!bridge->ends[DOWN].cipher) {
        end_stop_cipher(&bridge->ends[UP]);
        pass_hello(bridge);
        return;
    }
    end_stop_cipher(&bridge->ends[UP]);
    redial_begin(&handshake->redial, bridge);
    handshake->step = REDIALLING;
}

static void abandon(struct bridge *bridge)
{
    handshake_drop(bridge);
    end_close(&bridge->ends[UP]);
    end_close(&bridge->ends[DOWN]);
}

static void read_hello(struct bridge *bridge)
{
    struct handshake *handshake = bridge->handshake;
    struct end *client = &bridge->ends[UP];
    enum hello_outcome outcome;
    char more[4096];
    while ((outcome = hello_read(&handshake->hello, buffer_text(&handshake->records),
                                 &handshake->message)) == HELLO_PARTIAL &&
           client->may_read && !client->is_read_out)
        buffer_add(&handshake->records, (struct text){more, end_read(client, more, sizeof more)});
    if (outcome == HELLO_PARTIAL && !client->is_read_out)
        return;
    if (outcome != HELLO_WHOLE) {
        pass_through(bridge, "the ClientHello is not valid, so the connection passes unopened");
        if (client->is_read_out)
            flow_offer_end(bridge->flow, UP);
        return;
    }
    if (hello_is_of_web(&handshake->hello))
        bridge->plan.absent |= BIT(UNIT_COMMAND);
    plan_greet(&bridge->plan, handshake->hello.name);
    flow_follow_plan(bridge_flow(bridge));
    const char *reason = verdict_on_hello(bridge, &handshake->hello);
    if (reason)
        pass_through(bridge, reason);
    else
        handshake->step = WAITING;
}

/* This may also come later, when a server renegotiates. */
static int on_certificate_request(SSL *ssl, void *context)
{
    (void)ssl;
    struct bridge *bridge = context;
    if (bridge->handshake && flaws_of(bridge, false))
        return true;
    const char *reason = verdict_learn(bridge, LESSON_CLIENT_CERTIFICATE);
    if (bridge->handshake)
        plan_foresee_veil(&bridge->plan, reason);
    else
        notify(bridge, reason);
    return false;
}

/* When an emulated connect fault lets the connection's first byte through. */
static uint64_t admission_ns(const struct bridge *bridge)
{
    uint64_t due_ns = 0;
    FOR_LIVE_FIRINGS (firing, bridge->plan.unit)
        if (firing->emulates_connect)
            due_ns = firing->step->connect
                         ? NEVER
                         : greatest(due_ns, firing->since_ns + firing->step->connect_delay_ns);
    return due_ns;
}

static void await_turn(struct bridge *bridge)
{
    struct handshake *handshake = bridge->handshake;
    if (bridge->ends[DOWN].is_dialling)
        return;
    if (admission_ns(bridge) > bridge_now_ns(bridge)) {
        handshake->next_ns = admission_ns(bridge);
    } else if (has_fault(bridge, TLS_STALL, true)) {
        return;
    } else if (has_fault(bridge, TLS_ALERT, true)) {
        end_write(&bridge->ends[UP], &(struct iovec){(void *)ALERT_RECORD.data, ALERT_RECORD.size},
                  1, bridge_now_ns(bridge));
        abandon(bridge);
    } else if (bridge->plan.scope.ends.is_stub) {
        handshake->step = STUBBING;
    } else {
        redial_prepare(&handshake->redial, bridge);
        SSL *ssl = end_start_cipher(&bridge->ends[DOWN], sessions_context())->ssl;
        session_as_client(ssl, &handshake->hello);
        SSL_set_cert_cb(ssl, on_certificate_request, bridge);
        handshake->step = WITH_SERVER;
    }
}

static bool has_failed(const struct end *end)
{
    return end->cipher->has_failed || end->is_read_out || end->error;
}

static void shake_with_server(struct bridge *bridge)
{
    struct end *server = &bridge->ends[DOWN];
    if (end_shake_hands(server))
        bridge->handshake->step = JUDGING;
    else if (has_failed(server))
        pass_through(bridge, "snag's own TLS handshake with the server failed, so the client's "
                             "passes unopened; --tls-except spares the server that attempt");
}

/* libcurl reads its trust only after it has sent the ClientHello. */
static bool awaits_trust(struct bridge *bridge, bool is_verified)
{
    struct handshake *handshake = bridge->handshake;
    struct owner *owner = bridge->owner;
    uint64_t now_ns = bridge_now_ns(bridge);
    if (bridge->out != UP || (owner->trusted_ns && is_verified) ||
        owner->trusted_ns >= bridge->opened_ns || !owner_has_libcurl(owner))
        return false;
    if (now_ns >= handshake->began_ns + TRUST_PATIENCE_NS) {
        owner->trusted_ns = NEVER;
        return false;
    }
    handshake->next_ns = now_ns + TRUST_POLL_NS;
    return true;
}

/* `real` is the session with the server, or NULL for a stub. */
static void present(struct bridge *bridge, struct verdict verdict, SSL *real, const X509 *model,
                    STACK_OF(X509) * links)
{
    struct handshake *handshake = bridge->handshake;
    struct cipher *cipher = end_start_cipher(&bridge->ends[UP], sessions_context());
    unsigned flaws = flaws_of(bridge, true);
    session_as_server(cipher->ssl, real);
    handshake->is_unsigned = verdict.is_unsigned || (verdict.reason && !sk_X509_num(links));
    if (verdict.is_own && !flaws)
        session_present_own(cipher->ssl);
    else
        session_present_leaf(cipher->ssl, model,
                             flaws | (handshake->is_unsigned ? LEAF_UNSIGNED : 0), links);
    bridge->doorway.has_leaf = !verdict.is_own && !flaws;
    cipher->early = buffer_text(&handshake->records);
    handshake->step = WITH_CLIENT;
    /* Its first flight is not sent yet, so there is a way back. */
    if (!cipher_shake_hands(cipher) && cipher->has_failed)
        pass_through(bridge, "the client takes neither ECDSA nor the ciphers that snag has, so its "
                             "TLS passes unopened");
}

static void judge(struct bridge *bridge)
{
    SSL *real = bridge->ends[DOWN].cipher->ssl;
    if (awaits_trust(bridge, true))
        return;
    STACK_OF(X509) *links = must(sk_X509_new_null());
    struct verdict verdict = verdict_on_server(bridge, SSL_get_peer_cert_chain(real), links);
    if (!awaits_trust(bridge, !verdict.reason && !verdict.is_unsigned)) {
        if (verdict.reason && !(flaws_of(bridge, false) && SSL_get0_peer_certificate(real)))
            pass_through(bridge, verdict.reason);
        else
            present(bridge, verdict, real, SSL_get0_peer_certificate(real), links);
    }
    sk_X509_pop_free(links, X509_free);
}

/* No server can be wrong here, so every trust file is to accept the leaf. */
static void stand_in(struct bridge *bridge)
{
    if (awaits_trust(bridge, false))
        return;
    char address[INET6_ADDRSTRLEN];
    const struct address *peer = &bridge->plan.scope.ends.peer;
    bool is_v4 = address_is_v4(peer);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, peer->bytes + (is_v4 ? 12 : 0), address, sizeof address);
    const char *name = bridge->handshake->hello.name;
    X509 *model = authority_likeness(&tie.tls->authority, *name ? name : address);
    STACK_OF(X509) *links = must(sk_X509_new_null());
    trust_vouch(NULL, links);
    present(bridge, (struct verdict){0}, NULL, model, links);
    sk_X509_pop_free(links, X509_free);
    X509_free(model);
}

static void shake_with_client(struct bridge *bridge)
{
    struct end *client = &bridge->ends[UP];
    if (end_shake_hands(client)) {
        client->cipher->early = (struct text){0}; /* it is all read */
        bridge->doorway.is_unsigned = bridge->handshake->is_unsigned;
        handshake_drop(bridge);
        bridge->plan.scope.ends.is_decrypted = true;
        bridge->plan.scope.unit_changes++;
        bridge_restart(bridge);
    } else if (has_failed(client)) {
        if (bridge->doorway.has_leaf) {
            const char *reason =
                bridge->handshake->is_unsigned ? verdict_learn(bridge, LESSON_VERIFIES) : refusal;
            notify(bridge, reason);
            veil(bridge, reason);
        }
        abandon(bridge);
    }
}

static void take_step(struct bridge *bridge)
{
    static void (*const steps[])(struct bridge *) = {[READING_HELLO] = read_hello,
                                                     [WAITING] = await_turn,
                                                     [JUDGING] = judge,
                                                     [STUBBING] = stand_in,
                                                     [WITH_SERVER] = shake_with_server,
                                                     [WITH_CLIENT] = shake_with_client};
    struct handshake *handshake = bridge->handshake;
    bool is_reading = handshake->step == READING_HELLO || handshake->step == WITH_CLIENT;
    if (bridge->flow && flow_whole_cut(bridge->flow)) {
        end_stop_cipher(&bridge->ends[UP]);
        end_stop_cipher(&bridge->ends[DOWN]);
        handshake_drop(bridge);
    } else if (bridge->ends[UP].has_hung_up && !is_reading) {
        abandon(bridge);
    } else if (handshake->step != REDIALLING) {
        steps[handshake->step](bridge);
    } else if (redial_advance(&handshake->redial, bridge)) {
        pass_hello(bridge);
    }
}

uint64_t handshake_advance(struct bridge *bridge)
{
    for (enum handshake_step step; bridge->handshake;) {
        bridge->handshake->next_ns = NEVER;
        step = bridge->handshake->step;
        take_step(bridge);
        if (!bridge->handshake || bridge->handshake->step != step)
            continue;
        if (!finish_is_draining(bridge))
            return bridge->handshake->next_ns;
        abandon(bridge);
    }
    return NEVER;
}

void handshake_review_bytes(struct bridge *bridge, struct text bytes)
{
    bridge->doorway.has_spoken = true;
    if (bridge->doorway.has_leaf && doorway_preamble(bridge) == OPENER_POSTGRES &&
        memmem(bytes.data, bytes.size, SCRAM_BINDING, strlen(SCRAM_BINDING)))
        notify(bridge, verdict_learn(bridge, LESSON_BINDS));
}

/* Node, and whoever pins a key, looks at the certificate once the handshake is complete. */
void handshake_review_close(struct bridge *bridge)
{
    if (!bridge->doorway.has_leaf || bridge->doorway.has_spoken || bridge->ends[DOWN].is_read_out ||
        bridge_now_ns(bridge) > bridge->opened_ns + HASTY_CLOSE_NS)
        return;
    notify(bridge,
           bridge->doorway.is_unsigned ? verdict_learn(bridge, LESSON_VERIFIES) : hasty_close);
}
