/* `contains` in an HTTP rule may be met anywhere in the body, and the rule may then answer or edit
 * the request. So the request is held, and read a second time once the rules are drawn. */
#include "core/protocols/http1/http.h"

struct search {
    struct reader reader;  /* as it stood after the head */
    struct buffer content; /* the head, then the body without its framing */
    struct buffer chunked; /* a chunked body as it came */
    size_t head_size;
};

static void search_free(const struct runtime *runtime, struct search *search)
{
    buffer_clear(&search->content);
    buffer_clear(&search->chunked);
    runtime->give(search, sizeof *search);
}

void search_clear(struct http *http)
{
    if (http->search)
        search_free(runtime_of(http), http->search);
    http->search = NULL;
}

OUT_OF_LINE bool search_begin(struct http *http, struct text head)
{
    const struct runtime *runtime = runtime_of(http);
    http->search = runtime->take(sizeof *http->search);
    if (!http->search)
        return false;
    *http->search = (struct search){
        http->lanes[UP].reader, {.runtime = runtime}, {.runtime = runtime}, head.size};
    if (!buffer_add(&http->search->content, head))
        search_clear(http);
    return http->search;
}

static bool is_chunked(const struct search *search)
{
    return search->reader.message.framing == FRAMING_CHUNKED;
}

static struct text body_as_it_came(const struct search *search)
{
    return is_chunked(search) ? buffer_text(&search->chunked)
                              : text_after(buffer_text(&search->content), search->head_size);
}

static const char *keep(struct search *search, struct piece piece)
{
    if (piece.kind == PIECE_INVALID)
        return "the request's chunked body is not valid";
    if (body_as_it_came(search).size + piece.text.size > BODY_MAX_BYTES)
        return REASON_LONG_BODY;
    if ((piece.kind == PIECE_BODY && !buffer_add(&search->content, piece.text)) ||
        (is_chunked(search) && !buffer_add(&search->chunked, piece.text)))
        return REASON_NO_MEMORY;
    return NULL;
}

OUT_OF_LINE bool search_add(struct http *http, struct piece piece)
{
    const char *failure = keep(http->search, piece);
    if (failure || piece.ends_message)
        search_end(http, failure);
    return !failure;
}

OUT_OF_LINE void search_end(struct http *http, const char *reason)
{
    struct search *search = http->search;
    http->search = NULL;
    http->lanes[UP].reader = search->reader;

    struct request request;
    request_parse(&request, text_first(buffer_text(&search->content), search->head_size));
    request.content = buffer_text(&search->content);
    if (reason)
        candidates_lack_text(&http->candidates, http->scope, &request, reason);
    request_begin(http, &request);
    for (struct text rest = body_as_it_came(search); rest.size;)
        rest = text_after(rest, requests_read(http, rest));
    outlet_flush(&http->outlet);
    search_free(runtime_of(http), search);
}
