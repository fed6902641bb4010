#include "drivers/source/postgres/session/options.h"

const struct option_spec postgres_option_table[] = {
    {"publication", OPTION_TEXT, offsetof(struct postgres_options, publication), NULL, NULL, 0,
     "read this existing publication instead of making one"},
    {0},
};
