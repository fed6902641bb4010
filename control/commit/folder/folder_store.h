/* The state store that keeps a feed's state in the folder that its files are published to. */
#pragma once

#include "control/commit/folder/sink_folder.h"
#include "control/commit/state_store.h"

/* Touches nothing until the first load. Borrows the folder's disk and root. */
struct state_store *folder_store_open(struct sink_folder folder);
