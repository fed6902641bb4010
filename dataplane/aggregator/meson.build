dataplane_sources += files(
    'aggregator.c',
    'feed_writer.c',
    'mail.c',
    'stream.c',
    'stream_forms.c',
    'stream_records.c',
)
