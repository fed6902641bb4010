#include "control/handover/probe.h"

#include <inttypes.h>

#include "control/handover/head.h"

/* A running writer may clear the probe away as a stray, which looks like a fault of the store. */
#define TRIES_MAX 2

static bool expect_swap(struct store *store, const char *path, const char *text, const char *version,
                        bool should_be_refused, struct error *error)
{
    char *expected = version != NULL ? text_copy(version) : NULL;
    bool is_refused = false;
    bool has_answered = store_swap(store, path, slice_of(text, strlen(text)), &expected, &is_refused, error);
    free(expected);
    return has_answered && (is_refused == should_be_refused ||
                            error_set(error, ERROR_FATAL, "it %s a write with %s",
                                      is_refused ? "wrongly refuses" : "ignores the condition of",
                                      version != NULL ? "If-Match" : "If-None-Match"));
}

static enum fitness probe_once(struct store *store, const char *path, struct error *error)
{
    if (!store_put(store, path, slice_of("1", 1), error))
        return error->kind == ERROR_TRANSIENT ? FITNESS_UNKNOWN : FITNESS_NO_WRITES;
    char *version = NULL;
    bool is_fit = expect_swap(store, path, "2", NULL, true, error) &&
                  store_get_version(store, path, NULL, &version, error) &&
                  (version != NULL || error_set(error, ERROR_FATAL, "it does not show an object at once")) &&
                  expect_swap(store, path, "3", version, false, error) &&
                  expect_swap(store, path, "4", version, true, error);
    free(version);
    is_fit = store_remove(store, path, is_fit ? error : &(struct error){0}) && is_fit;
    return is_fit ? FITNESS_FIT : error->kind == ERROR_TRANSIENT ? FITNESS_UNKNOWN : FITNESS_LACKING;
}

enum fitness probe_store(struct store *store, uint64_t random, struct error *error)
{
    enum fitness fitness = FITNESS_LACKING;
    for (unsigned tries = 0; fitness == FITNESS_LACKING && tries < TRIES_MAX; tries++) {
        char *path = text_format(KEPT_FOLDER "/probe-%016" PRIx64, random + tries);
        fitness = probe_once(store, path, error);
        free(path);
    }
    return fitness;
}
