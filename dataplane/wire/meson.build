dataplane_sources += files(
    'claim.c',
    'congestion.c',
    'link.c',
    'link_watch.c',
    'message.c',
    'packet.c',
    'path.c',
    'protection.c',
    'receiver.c',
    'record.c',
    'sender.c',
)
