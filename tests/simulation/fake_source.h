/* The source driver that reads a simulated database. */
#pragma once

#include "drivers/source/source.h"
#include "tests/simulation/checker.h"

/* What a relay's URL stands for: the driver is given the address of `url`. */
struct source_access {
    char url[8];
    struct database *database;
    struct checker *checker;
    bool superseded; /* another relay has the source, so this one's orders may be stale */
};

extern const struct source_driver fake_source_driver;
