subdir('relay')
subdir('encode')
dataplane_sources = relay_sources + encode_sources + files(
    'aggregator/aggregator.c',
    'aggregator/feed_writer.c',
    'aggregator/mail.c',
    'aggregator/stream.c',
    'aggregator/stream_forms.c',
    'aggregator/stream_records.c',
    'sink/blocks.c',
    'sink/flusher.c',
    'sink/packer.c',
    'sink/sink.c',
    'wire/claim.c',
    'wire/congestion.c',
    'wire/link.c',
    'wire/message.c',
    'wire/packet.c',
    'wire/path.c',
    'wire/protection.c',
    'wire/receiver.c',
    'wire/record.c',
    'wire/sender.c',
)
dataplane = declare_dependency(
    link_with: static_library('dataplane', dataplane_sources, include_directories: root, dependencies: drivers),
    include_directories: root,
    dependencies: drivers,
)
