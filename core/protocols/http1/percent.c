#include "core/protocols/http1/percent.h"

static int hex_digit(char character)
{
    int letter = ascii_lower(character);
    if (letter >= 'a' && letter <= 'f')
        return letter - 'a' + 10;
    return letter >= '0' && letter <= '9' ? letter - '0' : -1;
}

void percent_decode(struct buffer *decoded, struct text text, enum percent_place place)
{
    for (size_t i = 0; i < text.size; i++) {
        char next = text.data[i];
        bool is_encoded = next == '%' && i + 2 < text.size && hex_digit(text.data[i + 1]) >= 0 &&
                          hex_digit(text.data[i + 2]) >= 0;
        if (is_encoded) {
            next = (char)(16 * hex_digit(text.data[i + 1]) + hex_digit(text.data[i + 2]));
            i += 2;
        } else if (next == '+' && place == PERCENT_IN_QUERY) {
            next = ' ';
        }
        if (is_encoded && place != PERCENT_IN_QUERY && (!next || next == '/' || next == '%')) {
            buffer_add(decoded, !next ? TEXT("%00") : next == '/' ? TEXT("%2F") : TEXT("%25"));
            continue;
        }
        if (is_encoded && place == PERCENT_IN_GLOB)
            buffer_add(decoded, TEXT("\\"));
        buffer_add(decoded, (struct text){&next, 1});
    }
}
