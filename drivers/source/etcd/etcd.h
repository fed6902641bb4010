/* etcd as a source: one table, `kv`, in which each revision is a transaction. */
#pragma once

#include "drivers/source/source.h"

extern const struct source_driver etcd_driver;
