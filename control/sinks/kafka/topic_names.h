/* A table's topic in Kafka, whose names are short and have few characters. No two tables share one. */
#pragma once

#include "frontier/base/bytes.h"

/* Takes a topic as file names have it, whole or cut. A %XX, and each byte outside ASCII, becomes -XX. A name
 * that is too long or `is_contested` ends in -- and the whole topic's hash. */
char *kafka_name_of(const char *topic, bool is_contested);
/* Zero for names that cannot both exist, since to Kafka a dot and an underscore are alike. */
int kafka_name_compare(const char *a, const char *b);
