#include "control/hunt/subject.h"

#include "control/util/memory.h"
#include "control/util/tree.h"

#include <stdlib.h>

json_t *subject_shell_arguments(const char *command)
{
    return must(json_pack("[sso]", "/bin/sh", "-c", json_string_nocheck(command)));
}

char **subject_vector(const json_t *arguments)
{
    char **vector = allocate(json_array_size(arguments) + 1, sizeof *vector);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        vector[i] = (char *)json_string_value(json_array_get(arguments, i));
    return vector;
}

const char *subject_header(const struct subject *subject, const char *name)
{
    FOR_MEMBERS (own, value, subject->headers)
        if (strcasecmp(own, name) == 0)
            return json_string_value(value);
    return NULL;
}

void subject_free(struct subject *subject)
{
    json_decref(subject->command);
    json_decref(subject->server);
    json_decref(subject->oracles);
}

void subject_free_options(struct subject *subject)
{
    json_decref(subject->option_words);
    json_decref(subject->headers);
    free(subject->browser);
    description_close(subject->description);
    free(subject->asked.header_names.items);
    free(subject->asked.skipped_oracles.items);
    free(subject->asked.origins.items);
    free(subject->tls.ca_files.items);
    services_free_options(&subject->services);
}
