/* The routes of the rules. */
#include "control/daemon/render.h"
#include "control/daemon/routes.h"
#include "control/daemon/rule_tag.h"
#include "control/util/memory.h"

#include <stdlib.h>
#include <string.h>

static struct entry *find_or_refuse(const struct api_request *call)
{
    struct entry *entry = rulebook_find(&call->daemon->book, call->id);
    if (!entry)
        reply_error(call->request, STATUS_NOT_FOUND, "no rule '%.*s'", RULES_ID_MAX_BYTES,
                    call->id);
    return entry;
}

/* The rule that a request is to change, or NULL if the request has been refused. */
static struct entry *find_unchanged(const struct api_request *call)
{
    struct entry *entry = find_or_refuse(call);
    return entry && rule_tag_holds(call->request, call->id, entry->source) ? entry : NULL;
}

/* The rule that another is to go before. Without an id there is none. */
static bool find_successor(const struct rulebook *book, struct evhttp_request *request,
                           const char *id, const struct entry **successor)
{
    *successor = id ? rulebook_find(book, id) : NULL;
    return !id || *successor ||
           reply_error(request, STATUS_NOT_FOUND, "no rule '%.*s' to go before", RULES_ID_MAX_BYTES,
                       id);
}

static void reply_rule(struct evhttp_request *request, enum status status, json_t *rule)
{
    rule_tag_add(request, rule);
    reply_json(request, status, json_incref(rule));
}

static json_t *as_words(const json_t *rule)
{
    char *words = rules_to_words(rule);
    char *command = rules_to_command(rule);
    json_t *object =
        json_pack("{ss ss ss}", "id", source_id(rule), "words", words, "command", command);
    free(words);
    free(command);
    return object;
}

/* Lets the result of as_words be sent back: its `command` only repeats its `words`. */
static json_t *without_command(json_t *rule)
{
    if (json_object_get(rule, "words"))
        json_object_del(rule, "command");
    return rule;
}

/* Answers with the document, or with its one rule. Takes over the reference. */
static void reply_in_format(const struct api_request *call, json_t *document, bool whole)
{
    const char *format = evhttp_find_header(&call->query, "format");
    json_t *rules = json_object_get(document, "rules");
    bool words = format && strcmp(format, "words") == 0;
    if (!format || words || strcmp(format, "json") == 0) {
        for (size_t i = 0; words && i < json_array_size(rules); i++)
            json_array_set_new(rules, i, as_words(json_array_get(rules, i)));
        reply_json(call->request, STATUS_OK,
                   json_incref(whole ? document : json_array_get(rules, 0)));
    } else if (strcmp(format, "ini") == 0) {
        char *text = rules_to_ini(document);
        reply_text(call->request, text);
        free(text);
    } else {
        reply_error(call->request, STATUS_BAD_REQUEST,
                    "format takes json, words or ini, not '%.64s'", format);
    }
    json_decref(document);
}

void route_list_rules(struct api_request *call)
{
    reply_in_format(call, rulebook_document(&call->daemon->book), true);
}

void route_read_rule(struct api_request *call)
{
    const struct entry *entry = find_or_refuse(call);
    if (!entry)
        return;
    rule_tag_add(call->request, entry->source);
    reply_in_format(call, json_pack("{s[O]}", "rules", entry->source), false);
}

/* Rules on their way from a request into the rulebook. Other changes may land while they are being
 * compiled, so all that depends on the rulebook is decided afterwards. */
struct change {
    enum change_kind { REPLACE_ALL, PUT_ONE, ADD_NAMED, ADD_UNNAMED } kind;
    struct daemon *daemon;
    struct evhttp_request *request;
    struct batch batch;
    char *before; /* an id, or NULL */
    bool is_dry_run;
    bool compiled;
};

static void submit(struct change *change);

static json_t *only_rule(const struct change *change)
{
    return json_array_get(json_object_get(change->batch.document, "rules"), 0);
}

/* Gives the change's rule the first free `rule-N`, ahead of its other keys. */
static void name_rule(struct change *change)
{
    char id[sizeof "rule-4294967295"];
    json_t *taken = json_object();
    const struct rulebook *book = &change->daemon->book;
    for (size_t i = 0; i < book->count; i++)
        json_object_set_new(taken, source_id(book->entries[i].source), json_true());
    for (unsigned number = 1; number == 1 || json_object_get(taken, id); number++)
        (void)snprintf(id, sizeof id, "rule-%u", number);
    json_decref(taken);

    json_t *named = json_pack("{ss}", "id", id);
    json_object_update_missing(named, only_rule(change));
    batch_release(&change->batch);
    change->batch = (struct batch){.document = json_pack("{s[o]}", "rules", named)};
}

static void reply_applied(struct change *change, bool existed)
{
    struct rulebook *book = &change->daemon->book;
    if (change->kind != REPLACE_ALL) {
        daemon_warn_of_rule(change->daemon, rulebook_find(book, source_id(only_rule(change))),
                            change->request);
        reply_rule(change->request, existed ? STATUS_OK : STATUS_CREATED, only_rule(change));
        return;
    }
    for (size_t i = 0; i < book->count; i++)
        daemon_warn_of_rule(change->daemon, &book->entries[i], change->request);
    reply_json(change->request, STATUS_OK, rulebook_document(book));
}

/* Whether the request's conditions hold, where `old` is the rule that has its id, or NULL. */
static bool is_in_order(struct change *change, const struct entry *old)
{
    const char *id = source_id(only_rule(change));
    if (old && change->kind == ADD_NAMED)
        return reply_error(change->request, STATUS_CONFLICT, "a rule named '%s' exists already",
                           id);
    return rule_tag_holds(change->request, id, old ? old->source : NULL) &&
           find_successor(&change->daemon->book, change->request, change->before,
                          &change->batch.before);
}

/* False if the change has gone round again. */
static bool apply(struct change *change)
{
    struct rulebook *book = &change->daemon->book;
    const struct entry *old =
        change->kind == REPLACE_ALL ? NULL : rulebook_find(book, source_id(only_rule(change)));
    if (old && change->kind == ADD_UNNAMED) {
        submit(change); /* the id, which is compiled in, was taken in the meantime */
        return false;
    }
    if (!is_in_order(change, old))
        return true;
    daemon_drain_events(change->daemon);
    if (change->is_dry_run)
        reply_json(change->request, STATUS_OK, json_incref(only_rule(change)));
    else if (!(change->kind == REPLACE_ALL ? rulebook_replace : rulebook_put)(book, &change->batch))
        reply_bad_rule(change->request, &change->batch.error);
    else
        reply_applied(change, old != NULL);
    daemon_announce_change(change->daemon);
    return true;
}

static void compile(void *context)
{
    struct change *change = context;
    change->compiled = batch_compile(&change->batch);
}

static void finish(void *context, bool abandoned)
{
    struct change *change = context;
    if (abandoned)
        reply_error(change->request, STATUS_TOO_MANY, REASON_JOBS, JOBS_MAX);
    else if (!change->compiled)
        reply_bad_rule(change->request, &change->batch.error);
    else if (!apply(change))
        return;
    batch_release(&change->batch);
    free(change->before);
    free(change);
}

static void submit(struct change *change)
{
    if (change->kind == ADD_UNNAMED)
        name_rule(change);
    if (!batch_may_resolve(&change->batch)) {
        compile(change);
        finish(change, false);
    } else if (!jobs_start(change->daemon->jobs, compile, finish, change)) {
        finish(change, true);
    }
}

/* Takes over `document`, which is NULL if it could not be read, with `error` saying why. */
static void begin(const struct api_request *call, enum change_kind kind, json_t *document,
                  const struct rules_error *error)
{
    if (!document) {
        reply_bad_rule(call->request, error);
        return;
    }
    bool is_dry_run = false;
    if (!api_request_choice(call, "dry_run", "no", "yes", &is_dry_run)) {
        json_decref(document);
        return;
    }
    const char *before = evhttp_find_header(&call->query, "before");
    struct change *change = allocate(1, sizeof *change);
    *change = (struct change){.kind = kind,
                              .daemon = call->daemon,
                              .request = call->request,
                              .batch.document = document,
                              .before = before ? must(strdup(before)) : NULL,
                              .is_dry_run = is_dry_run};
    submit(change);
}

void route_replace_rules(struct api_request *call)
{
    json_t *rules = json_is_array(call->body) ? call->body : json_object_get(call->body, "rules");
    for (size_t i = 0; i < json_array_size(rules); i++)
        without_command(json_array_get(rules, i));
    struct rules_error error = {0};
    begin(call, REPLACE_ALL, rules_canonical_document(call->body, &error), &error);
}

static json_t *document_of(json_t *rule)
{
    return rule ? must(json_pack("{s[o]}", "rules", rule)) : NULL;
}

void route_put_rule(struct api_request *call)
{
    struct rules_error error = {0};
    begin(call, PUT_ONE,
          document_of(rules_canonical_rule(call->id, without_command(call->body), &error)), &error);
}

void route_add_rule(struct api_request *call)
{
    struct rules_error error = {0};
    json_t *rule = rules_canonical_rule(NULL, without_command(call->body), &error);
    begin(call, source_id(rule) ? ADD_NAMED : ADD_UNNAMED, document_of(rule), &error);
}

static bool is_adjustment(const struct api_request *call)
{
    size_t known = (json_object_get(call->body, "enabled") != NULL) +
                   (json_object_get(call->body, "probability") != NULL) +
                   (json_object_get(call->body, "before") != NULL);
    return (json_is_object(call->body) && json_object_size(call->body) == known) ||
           reply_error(call->request, STATUS_BAD_REQUEST,
                       "PATCH takes an object of 'enabled', 'probability' and 'before' alone; PUT "
                       "replaces the whole rule");
}

void route_adjust_rule(struct api_request *call)
{
    struct rulebook *book = &call->daemon->book;
    struct entry *entry = find_unchanged(call);
    const char *before = NULL;
    const struct entry *successor = entry;
    if (!entry || !is_adjustment(call) || !api_request_text(call, "before", &before) ||
        (json_object_get(call->body, "before") &&
         !find_successor(book, call->request, before, &successor)))
        return;
    struct rules_error error = {0};
    json_t *merged = must(json_copy(entry->source));
    json_object_update(merged, call->body);
    json_object_del(merged, "before");
    json_t *source = rules_canonical_rule(NULL, merged, &error);
    json_decref(merged);
    if (!source) {
        reply_bad_rule(call->request, &error);
        return;
    }
    rulebook_adjust(book, entry, source, successor);
    reply_rule(call->request, STATUS_OK, source);
}

void route_remove_rule(struct api_request *call)
{
    struct entry *entry = find_unchanged(call);
    if (!entry)
        return;
    json_t *ids = must(json_pack("[O]", json_object_get(entry->source, "id")));
    rulebook_remove(&call->daemon->book, ids);
    json_decref(ids);
    reply_done(call->request);
}

void route_clear_rules(struct api_request *call)
{
    daemon_drain_events(call->daemon); /* while the document's `redact_headers` still hold */
    rulebook_clear(&call->daemon->book);
    reply_done(call->request);
}
