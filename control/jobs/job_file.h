/* What is stored of a job: feeds/NAME.json in the state folder, replaced whole at each change. */
#pragma once

#include "control/jobs/job_spec.h"
#include "control/jobs/owed_tables.h"
#include "control/jobs/slots.h"
#include "control/jobs/trial.h"
#include "control/status/status.h"

#define JOBS_FOLDER "feeds"
#define JOB_FILE_SUFFIX ".json"

struct job_record {
    struct job_spec spec;
    enum job_state state;
    struct error error; /* that stopped it */
    struct slots slots;
    struct text_list rescans; /* sources that owe one */
    struct owed_tables table_rescans;
    struct trial trial;
    bool has_run;
    struct feed_progress progress; /* from when its feed last stopped */
    struct aside_report set_aside; /* likewise */
    int64_t sink_complete;         /* likewise */
    bool is_ephemeral;             /* it is canceled and forgotten when its reader goes */
    bool is_kept;                  /* at its last start its state was kept outside this machine */
    bool is_discarded;             /* it has ended and holds nothing, and is about to be forgotten */
    /* These count only for a spread feed; see control/spread/orders.h. */
    json_t *spread; /* what its leader stores; NULL unless it has one */
    uint64_t
        revision; /* a leader's rises with all that concerns its parts; a part has that of its last order */
    uint64_t rescan_revision; /* at which a rescan was last asked for */
    bool abandons;            /* its parts are to leave their sources as they are */
    /* These three are 0 outside a cluster. */
    uint64_t state_id; /* names the state that its feed may have in etcd; 0 once that is removed */
    uint64_t term;     /* under which this node has the job; 0 until etcd has it */
    uint64_t serial;   /* rises each time that it is stored */
};

void job_record_free(struct job_record *record);

/* Its parts read its sources, and it reads none. */
static inline bool job_record_leads(const struct job_record *record)
{
    return record->spread != NULL;
}

/* The file's contents, with any secrets. To be freed. */
char *job_record_text(const struct job_record *record);
/* `place` is where the text is from, for an error. Free the record either way. */
bool job_record_parse(struct job_record *record, struct slice text, const char *place, struct error *error);

/* Without a state folder these two do nothing. */
bool job_file_store(const struct job_settings *settings, const struct job_record *record,
                    struct error *error);
void job_file_remove(const struct job_settings *settings, const char *name);
/* Free the record either way. */
bool job_file_load(const struct job_settings *settings, const char *file_name, struct job_record *record,
                   struct error *error);
