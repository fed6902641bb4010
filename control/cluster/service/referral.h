/* A request about one job, or one key. It goes to the node that has the job, and a change is answered once
 * etcd has it.
 *
 *   SEEKING ──► HERE ──► STORING ──► answered
 *      ▲│
 *      │▼
 *    THERE ──────────────────────► answered; or back, if that node did not get it, or has not the job
 *
 * Invariant: a request is sent again only if it is known not to have been carried out. */
#pragma once

#include "control/cluster/service/desk.h"

/* Borrows the desk. */
struct open_request *referral_start(struct desk *desk, const json_t *request, int64_t now_ns);
