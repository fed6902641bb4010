control_sources += files(
    'commit.c',
    'fence.c',
    'folder_store.c',
    'manifest.c',
    'recovery.c',
    'restore_signs.c',
    'sink_claim.c',
    'sink_folder.c',
)
