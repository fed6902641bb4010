drivers_sources += files(
    'channel.c',
    'clock.c',
    'doorbell.c',
    'lanes.c',
    'log.c',
    'mailbox.c',
    'signals.c',
    'supervisor.c',
    'terminal.c',
    'unix_socket.c',
)
