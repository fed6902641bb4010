dataplane_sources += files(
    'aggregator.c',
    'decoder.c',
    'feed_writer.c',
    'mail.c',
    'stream.c',
)
