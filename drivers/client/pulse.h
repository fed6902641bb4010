/* What a caller must go on doing while a request of its own lasts, which on a slow link may be minutes. */
#pragma once

struct pulse {
    /* Called at least about once a second, on the request's thread. It may make requests. NULL for none. */
    void (*beat)(void *context);
    void *context;
};
