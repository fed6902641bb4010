control_sources += files('admission.c', 'cores.c', 'watchdog.c')
