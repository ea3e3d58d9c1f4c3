#include "core/rules/effect.h"

#define ROW(arg, NAME, name, class, traits, hue, ...) [EFFECT_##NAME] = {#name, hue},
static const struct {
    const char *name;
    unsigned hue;
} rows[EFFECTS] = {EFFECT_TABLE(ROW, )};

const char *effect_name(enum effect effect)
{
    return rows[effect].name;
}

unsigned effect_hue(enum effect effect)
{
    return rows[effect].hue;
}
