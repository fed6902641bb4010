control_sources += files(
    'job.c',
    'job_file.c',
    'job_loss.c',
    'job_spec.c',
    'job_spool.c',
    'job_status.c',
    'lag_warnings.c',
    'owed_tables.c',
    'platform.c',
    'slots.c',
    'source_status.c',
)
