tidemark_relay_sources = manual_sources + files('../command.c', '../source_flags.c', 'dialer.c', 'keeper.c', 'main.c')
