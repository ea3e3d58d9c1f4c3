#include "control/hunt/journeys/devtools.h"

#include "control/launcher/launcher.h"
#include "control/rules/source.h"
#include "control/util/clock.h"
#include "control/util/file.h"
#include "control/util/memory.h"
#include "control/util/message.h"
#include "control/util/text.h"
#include "control/util/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_NS (60 * NS_PER_S)
#define PAGE_NS (5 * NS_PER_S) /* the least that a call gets, since it may wait for a frame */
#define LOG_MAX_BYTES (1 << 20)
#define SHOWN_LOG_BYTES 400

/* It speaks on descriptors 3 and 4, and leaves nothing outside the trial's folder. */
#define WRAPPER                                                                                    \
    "cd \"$0\" && export TMPDIR=. XDG_CONFIG_HOME=\"$0\" XDG_CACHE_HOME=\"$0\" && "                \
    "exec \"$@\" 3<to-browser 4>from-browser >browser.log 2>&1"

/* All but the first are pages of the browser's own, which would double the cost of its start. */
#define UNUSED_FEATURES                                                                            \
    ("--disable-features=BackForwardCache,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"                 \
     "PreloadTopChromeWebUI,SpareRendererForSitePerProcess")

static const char *const flags[] = {
    "--headless",
    "--remote-debugging-pipe",
    "--user-data-dir=profile",
    "--no-first-run",
    "--no-startup-window",
    "--no-proxy-server",
    "--mute-audio",
    "--password-store=basic",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-crash-reporter",
    "--disable-dev-shm-usage",
    "--disable-smooth-scrolling",
    UNUSED_FEATURES,
    "--enable-blink-features=ComputedAccessibilityInfo",
};

/* The headless shell comes first, since it starts in half the time. */
char *devtools_find_browser(void)
{
    static const char *const names[] = {
        "chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser",
        "google-chrome",           "google-chrome-stable",  "chrome"};
    const char *given = getenv("SNAG_CHROMIUM");
    bool is_given = given && *given;
    char *path = NULL;
    for (size_t i = 0; !path && i < (is_given ? 1 : sizeof names / sizeof *names); i++) {
        struct diagnosis diagnosis =
            doctor_examine((char *[]){(char *)(is_given ? given : names[i]), NULL});
        if (diagnosis.chain_length && diagnosis.verdict != VERDICT_NOT_FOUND &&
            diagnosis.verdict != VERDICT_NOT_EXECUTABLE)
            path = *diagnosis.chain[0] == '/' ? must(strdup(diagnosis.chain[0]))
                                              : realpath(diagnosis.chain[0], NULL);
        diagnosis_free(&diagnosis);
    }
    if (!path && is_given)
        message("--browse needs Chromium, and SNAG_CHROMIUM names no program: %s", given);
    else if (!path)
        message(
            "--browse needs Chromium, and neither chromium nor google-chrome is on PATH; install "
            "one, or give its path in SNAG_CHROMIUM");
    return path;
}

/* The resolver is the one door that workers, WebSockets and popups all pass. */
static json_t *resolver_flag(const json_t *origins)
{
    struct writer flag;
    FILE *out = writer_open(&flag);
    fputs("--host-resolver-rules=", out);
    FOR_ITEMS (url, origins) {
        struct origin origin;
        origin_read(json_string_value(url), &origin);
        fprintf(out, "MAP %s:%d %s:%d, ", origin.host, origin.port, origin.host, origin.port);
    }
    fputs("MAP * ~NOTFOUND", out);
    return tree_take_text(writer_close(&flag));
}

static int open_fifo(const struct run *run, const char *name)
{
    char *path = text_printf("%s/%s", run->bench->folder, name);
    int fd = mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    free(path);
    return fd;
}

static bool start(struct devtools *devtools, const json_t *origins)
{
    struct run *run = devtools->run;
    json_t *arguments = subject_shell_arguments(WRAPPER);
    json_array_append_new(arguments, json_string_nocheck(run->bench->folder));
    json_array_append_new(arguments, json_string_nocheck(run->trial->subject->browser));
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        json_array_append_new(arguments, json_string(flags[i]));
    if (geteuid() == 0) /* it refuses to start its sandbox as root */
        json_array_append_new(arguments, json_string("--no-sandbox"));
    json_array_append_new(arguments, resolver_flag(origins));
    bool is_started = run_start(run, &run->foreground, arguments, run->is_browser_faulted);
    json_decref(arguments);
    return is_started;
}

static void explain_failure(const struct devtools *devtools)
{
    struct run *run = devtools->run;
    char *path = text_printf("%s/browser.log", run->bench->folder);
    struct bytes log = {0};
    source_read(path, LOG_MAX_BYTES, &log);
    const char *end = log.data ? trim(log.data + log.size - least(log.size, SHOWN_LOG_BYTES)) : "";
    if (!run->outcome->error[0] && !run_has_lost_server(run))
        snprintf(run->outcome->error, sizeof run->outcome->error,
                 "%s did not start as a Chromium%s%s", run->trial->subject->browser,
                 *end ? ": " : "", end);
    free(log.data);
    free(path);
}

static void take_message(struct devtools *devtools, json_t *received)
{
    if (json_integer_value(json_object_get(received, "id")) == devtools->awaited_id &&
        devtools->awaited_id)
        devtools->reply = json_incref(received);
    else if (json_equal(json_object_get(received, "sessionId"), devtools->session))
        devtools->on_event(tree_text(received, "method"), json_object_get(received, "params"),
                           devtools->context);
    json_decref(received);
}

/* Half of a surrogate pair is fair text in JavaScript, and none to Jansson. */
static void mend_surrogates(char *text)
{
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        bool is_high = strncasecmp(at, "\\ud", 3) == 0 && at[3] && strchr("89abAB", at[3]) &&
                       strnlen(at, 6) == 6;
        if (is_high && strncasecmp(at + 6, "\\ud", 3) == 0 && at[9] && strchr("cdefCDEF", at[9]))
            at += 6;
        else if (strncasecmp(at, "\\ud", 3) == 0 && at[3] > '7' && strnlen(at, 6) == 6)
            memcpy(at + 2, (char[]){'f', 'f', 'f', 'd'}, 4);
    }
}

/* Each message ends in a NUL. */
static bool take_input(struct devtools *devtools)
{
    struct buffer *input = &devtools->input;
    char piece[1 << 16];
    ssize_t size = read(devtools->from_browser, piece, sizeof piece);
    if (size <= 0)
        return false;
    buffer_add(input, (struct text){piece, (size_t)size});
    size_t start = 0;
    for (const char *end; memchr(piece, '\0', (size_t)size) &&
                          (end = memchr(input->data + start, '\0', input->size - start));
         start = (size_t)(end + 1 - input->data)) {
        mend_surrogates(input->data + start);
        take_message(devtools, json_loads(input->data + start, JSON_ALLOW_NUL, NULL));
    }
    buffer_keep_last(input, input->size - start);
    return true;
}

static bool wait_until(struct devtools *devtools, bool (*done)(void *), void *context,
                       uint64_t limit_ns)
{
    struct run *run = devtools->run;
    uint64_t end_ns = clock_now_ns() + limit_ns;
    while (!(done && done(context))) {
        uint64_t now_ns = clock_now_ns();
        devtools->is_lost |= run->foreground.ended || run->stopped || run_has_lost_server(run);
        if (devtools->is_lost || now_ns >= end_ns)
            return false;
        if (run_wait_for_fd(run, devtools->from_browser, false, end_ns - now_ns))
            take_input(devtools);
    }
    return true;
}

bool devtools_wait(struct devtools *devtools, bool (*done)(void *context), uint64_t limit_ns)
{
    return wait_until(devtools, done, devtools->context, limit_ns);
}

void devtools_send(struct devtools *devtools, const char *method, json_t *parameters)
{
    json_t *request = must(json_pack("{sI ss so* sO*}", "id", ++devtools->last_id, "method", method,
                                     "params", parameters, "sessionId", devtools->session));
    char *text = must(json_dumps(request, JSON_COMPACT));
    for (struct text rest = {text, strlen(text) + 1}; rest.size && !devtools->is_lost;) {
        ssize_t size = write(devtools->to_browser, rest.data, rest.size);
        if (size > 0)
            rest = text_after(rest, (size_t)size);
        else
            devtools->is_lost =
                errno != EAGAIN ||
                !run_wait_for_fd(devtools->run, devtools->to_browser, true, START_NS);
    }
    free(text);
    json_decref(request);
}

static bool has_reply(void *devtools)
{
    return ((struct devtools *)devtools)->reply != NULL;
}

json_t *devtools_call(struct devtools *devtools, const char *method, json_t *parameters)
{
    devtools_send(devtools, method, parameters);
    devtools->awaited_id = devtools->last_id;
    uint64_t limit_ns = devtools->session
                            ? greatest(devtools->run->trial->subject->case_time_ns, PAGE_NS)
                            : START_NS;
    devtools->is_lost |= !wait_until(devtools, has_reply, devtools, limit_ns);
    json_t *result = json_incref(json_object_get(devtools->reply, "result"));
    json_decref(devtools->reply);
    devtools->reply = NULL;
    return result;
}

bool devtools_open(struct devtools *devtools, const json_t *origins)
{
    devtools->input = HEAP_BUFFER;
    devtools->to_browser = open_fifo(devtools->run, "to-browser");
    devtools->from_browser = open_fifo(devtools->run, "from-browser");
    json_t *target = NULL;
    if (devtools->to_browser >= 0 && devtools->from_browser >= 0 && start(devtools, origins)) {
        devtools_send(devtools, "Browser.setDownloadBehavior",
                      json_pack("{ss}", "behavior", "deny"));
        target =
            devtools_call(devtools, "Target.createTarget", json_pack("{ss}", "url", "about:blank"));
    }
    json_t *attached =
        target ? devtools_call(devtools, "Target.attachToTarget",
                               json_pack("{ss sb}", "targetId", tree_text(target, "targetId"),
                                         "flatten", true))
               : NULL;
    devtools->session = json_incref(json_object_get(attached, "sessionId"));
    devtools->frame = json_incref(json_object_get(target, "targetId"));
    json_decref(attached);
    json_decref(target);
    if (!devtools->session)
        explain_failure(devtools);
    return devtools->session != NULL;
}

void devtools_close(struct devtools *devtools)
{
    struct program *browser = &devtools->run->foreground;
    if (browser->pid > 0 && !browser->ended)
        kill(-browser->pid, SIGKILL);
    *browser = (struct program){.ended = true};
    close(devtools->to_browser);
    close(devtools->from_browser);
    buffer_clear(&devtools->input);
    json_decref(devtools->session);
    json_decref(devtools->frame);
}
