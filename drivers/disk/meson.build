drivers_sources += files('folder_lock.c', 'posix.c', 'sequence.c', 'uring.c')
