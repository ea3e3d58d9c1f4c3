#include "core/protocols/outlet.h"

void outlet_flush(struct outlet *outlet)
{
    if (outlet->run.size && !outlet->ended[outlet->run_direction])
        outlet->sink->emit(outlet->context, outlet->run_direction, NULL, PART_OTHER,
                           outlet->run.data, outlet->run.size);
    outlet->run.size = 0;
}

void outlet_emit(struct outlet *outlet, enum direction direction, struct unit *unit, enum part part,
                 struct text text)
{
    if (!text.size || outlet->ended[direction])
        return;
    outlet_flush(outlet);
    outlet->sink->emit(outlet->context, direction, unit, unit ? part : PART_OTHER, text.data,
                       text.size);
}

void outlet_pass(struct outlet *outlet, enum direction direction, struct unit *unit, enum part part,
                 struct text text)
{
    struct text *run = &outlet->run;
    if (unit) {
        outlet_emit(outlet, direction, unit, part, text);
    } else if (run->size && outlet->run_direction == direction &&
               run->data + run->size == text.data) {
        run->size += text.size;
    } else {
        outlet_flush(outlet);
        *run = text;
        outlet->run_direction = direction;
    }
}

void outlet_end(struct outlet *outlet, enum direction direction, struct unit *unit)
{
    if (outlet->ended[direction])
        return;
    outlet_flush(outlet);
    outlet->ended[direction] = true;
    outlet->sink->end(outlet->context, direction, unit);
}
