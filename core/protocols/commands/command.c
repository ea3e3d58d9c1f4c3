/* Matches and draws the rules for one command, or one turn. */
#include "core/base/choice.h"
#include "core/protocols/commands/talk.h"

#define VERB_MAX_BYTES 32

#define FOR_CANDIDATES(rule, scope)                                                                \
    for (const struct rule *rule = (scope)->snapshot->set->rules;                                  \
         (rule) < (scope)->snapshot->set->rules + (scope)->rule_limit; (rule)++)                   \
        if ((rule)->unit == UNIT_COMMAND && scope_admits(scope, rule))

void command_survey(struct talk *talk)
{
    talk->may_hold_up = talk->takes_turns = false;
    FOR_CANDIDATES (rule, talk->scope) {
        talk->may_hold_up |= (rule->directions & BIT(UP)) != 0;
        talk->takes_turns |= rule_takes_any_message(rule);
    }
}

void command_begin(struct talk *talk)
{
    talk_label(talk, UP, NULL);
    unit_release(talk->lingering);
    talk->lingering = NULL;
    talk->matched_count = 0;
    talk->traced_verbs = 0;
    talk->has_leaked = false;
}

/* The first word, in capitals. All that follows it may be a secret. */
static struct request_label label_of(struct text text)
{
    struct request_label label = {0};
    for (size_t i = 0; i < least(text.size, VERB_MAX_BYTES); i++) {
        int letter = ascii_lower(text.data[i]);
        if (letter >= 'a' && letter <= 'z')
            letter -= 'a' - 'A';
        else if (!i || (letter != '_' && letter != '.'))
            break;
        label.target[i] = (char)letter;
    }
    return label;
}

/* The event's reason is what follows the verb in a glob for such commands. */
static void trace(struct talk *talk, struct text text, const struct request_label *label)
{
    size_t size = strlen(label->target);
    uint64_t bit = BIT(choice_hash(0, label->target, size) % 64);
    if (size && !(talk->traced_verbs & bit))
        scope_report(talk->scope, EVENT_COMMAND, label,
                     size == text.size        ? ""
                     : text.data[size] == ' ' ? " *"
                                              : "*");
    talk->traced_verbs |= bit;
}

static bool has_matched(const struct talk *talk, const struct rule *rule)
{
    for (uint32_t i = 0; i < talk->matched_count; i++)
        if (talk->matched[i] == rule->counter)
            return true;
    return false;
}

/* Sets `*doubt` if that cannot be told. */
static bool matches(const struct talk *talk, const struct rule *rule, struct text text, bool is_cut,
                    const char **doubt)
{
    struct text glob = text_of(talk->scope->snapshot->set, rule->match.command);
    if (rule_takes_any_message(rule))
        return true;
    if (!text.data) {
        *doubt = "the statement was prepared before the rule, or very many others ago, so its text "
                 "is not known; add the rule first, or cut the connection";
        return false;
    }
    char last = glob.data[glob.size - 1];
    text.size += talk->dialect->has_semicolons && last == ';' && !is_cut;
    if ((!is_cut || last == '*') && glob_match(glob.data, text.data, text.size, GLOB_ANY_CASE))
        return true;
    if (is_cut && glob_may_match_more(glob.data, text.data, text.size, GLOB_ANY_CASE))
        *doubt = "the command is longer than 8 KiB, and its glob would have to see the rest";
    return false;
}

static void draw(struct talk *talk, struct unit **unit, const struct rule *rule,
                 const struct request_label *label)
{
    struct firing *firing = unit_draw(unit, talk->scope, rule, *unit ? NULL : label);
    if (firing && talk->has_leaked && (firing->step->directions & BIT(UP)))
        firing_skipped(*unit, firing, "the start of the command had already been passed on");
    if (firing && (firing->step->effects & LINGERING_EFFECTS) && !talk->lingering)
        talk->lingering = unit_hold(*unit);
}

void command_offer(struct talk *talk, struct text text, bool is_cut)
{
    struct scope *scope = talk->scope;
    struct request_label label = label_of(text);
    if (scope->snapshot->set->trace)
        trace(talk, text, &label);
    FOR_CANDIDATES (rule, scope) {
        const char *doubt = NULL;
        if (!has_matched(talk, rule)) {
            if (!matches(talk, rule, text, is_cut, &doubt) && !doubt)
                continue;
            if (talk->matched_count < sizeof talk->matched / sizeof *talk->matched)
                talk->matched[talk->matched_count++] = (uint16_t)rule->counter;
            else
                doubt = "more than 32 rules matched one command";
            if (doubt)
                scope_skipped(scope, rule, doubt);
            else
                draw(talk, &talk->tracks[UP].unit, rule, &label);
        }
        if (rule->final && !doubt)
            break;
    }
}

void command_take_turn(struct talk *talk)
{
    struct scope *scope = talk->scope;
    command_begin(talk);
    if (scope->snapshot->set->trace && !talk->is_foreign)
        scope_report(scope, EVENT_MESSAGE, NULL, NULL);
    FOR_CANDIDATES (rule, scope) {
        if (!rule_takes_any_message(rule))
            continue;
        draw(talk, &talk->layer.standing, rule, NULL);
        if (rule->final)
            break;
    }
}

void command_report_blind(struct talk *talk, uint64_t instance, const char *reason)
{
    FOR_CANDIDATES (rule, talk->scope) {
        if (!rule_takes_any_message(rule) && rule->instance > instance)
            scope_skipped(talk->scope, rule, reason);
        talk->told_instance = greatest(talk->told_instance, rule->instance);
    }
}

void command_miss_reply(struct unit *unit, const char *reason)
{
    FOR_LIVE_FIRINGS (firing, unit)
        if (!firing->applied && firing->step->directions == BIT(DOWN)) {
            firing_skipped(unit, firing, reason);
            firing->ended = true;
            unit->scope->unit_changes++;
        }
}
