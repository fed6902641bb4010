#include "control/cluster/service/desk.h"

#include "control/api/requests.h"

bool desk_refuse_without_etcd(const struct desk *self, int64_t now_ns, struct error *error)
{
    const char *trouble = member_trouble(self->member, now_ns);
    if (trouble == NULL)
        return error_set(error, ERROR_FATAL, "node %s is not in the cluster yet; see its log, and try again",
                         desk_node(self));
    return error_set(error, ERROR_FATAL, "nothing can be changed on node %s while etcd is away: %s",
                     desk_node(self), trouble);
}

json_t *desk_own_request(const json_t *request)
{
    json_t *copy = json_copy((json_t *)request);
    json_object_del(copy, FORWARDED_FIELD);
    json_object_del(copy, HURRIED_FIELD);
    return copy;
}
