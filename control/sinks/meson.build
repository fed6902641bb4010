control_sources += files(
    'bucket.c',
    'delivery.c',
    'record.c',
    'spool_audit.c',
    'spool_loss.c',
    'spool_manifests.c',
    'topic_names.c',
    'topics.c',
    'uploads.c',
)
