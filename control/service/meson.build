service_sources = files(
    'appliance.c',
    'core_verbs.c',
    'feed_verbs.c',
    'holdings.c',
    'job.c',
    'job_delivery.c',
    'job_file.c',
    'job_spec.c',
    'json_fields.c',
    'requests.c',
    'server.c',
    'views.c',
)
