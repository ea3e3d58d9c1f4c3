/* `close_delay`. */
#include "core/effects/bytes/shaper.h"

static uint64_t fin_delay_ns(const struct step *step)
{
    return step->close_delay_ns;
}

const struct shaper close_delay_effect = {.fin_delay_ns = fin_delay_ns};
