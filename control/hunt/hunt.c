/* `snag hunt`. */
#include "control/hunt/hunt.h"

#include "control/hunt/bundle.h"
#include "control/hunt/state.h"
#include "control/util/memory.h"
#include "control/util/message.h"

#include <stdlib.h>

static int run_with_workers(struct hunt *hunt)
{
    if (hunt_prepare(hunt)) {
        hunt_search(hunt);
        return hunt_conclude(hunt);
    }
    enum workers_state state = workers_state(hunt->reproducer.workers);
    if (state == WORKERS_OUT_OF_TIME)
        message("--time ran out before the first case");
    return state == WORKERS_INTERRUPTED ? EXIT_INTERRUPTED : EXIT_FAILURE;
}

static int run_hunt(const struct settings *settings)
{
    struct hunt *hunt = allocate(1, sizeof *hunt);
    hunt->settings = settings;
    hunt->records = must(json_array());
    hunt->progress = progress_start(settings->cases);
    hunt->scrubber = (struct scrubber){.secrets = settings->secrets, .headers = settings->headers};
    hunt->survey.filter = &settings->filter;
    hunt->survey.secrets = settings->secrets;
    hunt->triage = (struct triage){.reproducer = &hunt->reproducer, .ignored = settings->ignored};
    const struct workload *workload = settings->subject.workload;
    hunt->explorer =
        explorer_open(choice_hash(settings->shard, settings->seed, strlen(settings->seed)),
                      hunt_has_no_faults(hunt) && !settings->subject.asked.mutates_spec
                          ? workload->unfaulted_case_actions
                          : workload->case_actions);
    if (settings->baseline) {
        hunt->baseline = baseline_subject(&settings->subject, settings->baseline);
        hunt->triage.baseline = &hunt->baseline;
    }
    struct workers_options options = {
        .workers = settings->workers,
        .deadline_ns =
            settings->time_ns == NEVER ? NEVER : hunt->progress.started_ns + settings->time_ns,
        .on_tick = progress_tick,
        .context = &hunt->progress,
    };
    hunt->reproducer =
        (struct reproducer){workers_open(&options), &settings->subject, settings->seed};

    int status = hunt->reproducer.workers ? run_with_workers(hunt) : EXIT_FAILURE;
    if (hunt->reproducer.workers)
        workers_close(hunt->reproducer.workers);
    if (hunt->generator)
        generator_close(hunt->generator);
    explorer_close(&hunt->explorer);
    triage_free(&hunt->triage);
    json_decref(hunt->records);
    subject_free(&hunt->baseline);
    free(hunt);
    return status;
}

int hunt_command(int argc, char **argv)
{
    struct settings settings;
    int status = EXIT_USAGE;
    if (settings_read(&settings, argc, argv) && bundle_may_write(settings.out))
        status = settings_admit(&settings.subject) ? run_hunt(&settings) : EXIT_FAILURE;
    settings_free(&settings);
    return status;
}
