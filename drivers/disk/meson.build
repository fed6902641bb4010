drivers_sources += files('folder_lock.c', 'link.c', 'posix.c', 'sequence.c', 'spool_folder.c', 'uring.c')
