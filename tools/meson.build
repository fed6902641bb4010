cli_sources = []
tidemark_sources = []
tidemark_relay_sources = []
subdir('cli')
subdir('client')
subdir('host')
subdir('main')
subdir('manual')
subdir('operate')
subdir('reader')
subdir('relay')
subdir('run')
subdir('serve')
subdir('top')

tidemark_sources += cli_sources
tidemark_relay_sources += cli_sources
