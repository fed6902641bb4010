#include "control/cluster/service/cluster.h"

#include <netinet/in.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "control/cluster/service/etcd_thread.h"
#include "control/cluster/service/node_file.h"
#include "control/cluster/service/node_verbs.h"
#include "control/cluster/service/node_views.h"
#include "control/cluster/service/referral.h"
#include "control/cluster/service/survey.h"
#include "drivers/net/port/tcp.h"
#include "drivers/system/clock.h"
#include "drivers/system/log.h"

/* So a silent member of etcd is left for the next in time to renew the lease there. */
#define CALLS_PER_LEASE 4
#define REQUEST_POLL_NS (10 * MILLISECOND)

struct cluster {
    const struct cluster_settings *settings;
    struct job_cluster for_jobs;
    struct appliance *appliance;
    struct relay_listener *listener;
    struct node_file file;
    char peer[ENDPOINT_TEXT_SIZE];
    struct node_profile profile;
    struct etcd_port *etcd; /* NULL until it has joined */
    struct member member;
    struct desk desk;
    VECTOR(struct open_request *) requests;
    uint64_t told_changes; /* of the roster, to the relays */
};

struct cluster *cluster_create(const struct cluster_settings *settings)
{
    struct cluster *self = NEW(struct cluster);
    uint8_t id[sizeof(uint64_t)];
    seal_derive(&settings->seal, "id", id, sizeof id);
    const struct buffer *prefix = &settings->etcd.prefix;
    self->settings = settings;
    self->for_jobs = (struct job_cluster){bytes_hash(prefix->data, prefix->length, load_le64(id)) >> 1 | 1,
                                          settings->node, &settings->etcd, &settings->seal};
    return self;
}

const struct job_cluster *cluster_for_jobs(const struct cluster *self)
{
    return self != NULL ? &self->for_jobs : NULL;
}

static void take_own_answer(void *context, uint64_t call, json_t *result, const struct error *error)
{
    struct cluster *self = context;
    json_t *request = json_pack("{so}", "call", json_count(call));
    switchboard_answer(self->desk.switchboard, request, json_incref(result), error);
    json_decref(request);
}

static json_t *route(void *context, const json_t *request, struct error *error)
{
    (void)error;
    struct cluster *self = context;
    const char *verb = field_text(request, "verb");
    int64_t now_ns = clock_steady_ns();
    bool names_one = json_is_string(json_object_get(request, strcmp(verb, "spans") == 0 ? "feed" : "name")) &&
                     strcmp(verb, "key.list") != 0;
    const struct roster_feed *named = roster_feed(&self->member.roster, field_text(request, "feed"));
    bool is_of_parts = strcmp(verb, "spans") == 0 && named != NULL && job_record_leads(&named->record);
    struct open_request *open =
        node_verbs_answer(request) ? node_verb_start(&self->desk, request, now_ns)
        : survey_answers(request) || is_of_parts
            ? (field_is_true(request, FORWARDED_FIELD) ? NULL : survey_start(&self->desk, request, now_ns))
        : names_one ? referral_start(&self->desk, request, now_ns)
                    : NULL;
    if (open != NULL)
        *VECTOR_PUSH(self->requests) = open;
    else
        switchboard_ask_here(self->desk.switchboard, desk_own_request(request),
                             (struct asker){take_own_answer, self,
                                            (uint64_t)json_integer_value(json_object_get(request, "call"))});
    return ANSWER_FOLLOWS;
}

static json_t *describe(void *context)
{
    return view_cluster(&((struct cluster *)context)->member, clock_steady_ns());
}

static void admit_peer(void *context, struct channel *channel)
{
    appliance_admit(((struct cluster *)context)->appliance, channel);
}

static bool is_loopback(uint32_t address)
{
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* It is looked up once, here, as no node's control core may wait for a name server. */
static bool find_own_address(struct cluster *self, struct error *error)
{
    const struct listener_settings *relays = &self->listener->settings;
    struct endpoint own = {0};
    char *host = host_and_port_parse(relays->advertised, &own.port);
    bool is_known = host != NULL && host_resolve(host, &own.address) == NULL &&
                    is_loopback(own.address) == is_loopback(relays->local.address);
    free(host);
    endpoint_format(is_known ? &own : &relays->local, self->peer);
    return is_known || relays->local.address != INADDR_ANY ||
           error_set(error, ERROR_FATAL,
                     "the other nodes could not reach this one at %s; set `advertise` under [relays] to its "
                     "address, as in 10.0.0.1:%u",
                     relays->advertised, relays->local.port);
}

static uint64_t digest_of(const struct text_list *options)
{
    uint64_t digest = 0;
    VECTOR_EACH (option, *options)
        digest += bytes_hash(*option, strlen(*option), 0);
    return digest >> 1;
}

bool cluster_join(struct cluster *self, struct appliance *appliance, struct relay_listener *listener,
                  struct error *error)
{
    const struct cluster_settings *settings = self->settings;
    struct registry *registry = appliance_registry(appliance);
    self->appliance = appliance;
    self->listener = listener;
    if (!find_own_address(self, error) ||
        !node_file_open(&self->file, registry->settings.state_folder, &self->for_jobs, error) ||
        (self->etcd = etcd_thread_start(&settings->etcd, settings->lease_ns / CALLS_PER_LEASE,
                                        registry->settings.bell, error)) == NULL)
        return false;
    self->profile = (struct node_profile){.name = settings->node,
                                          .address = listener->settings.advertised,
                                          .peer = self->peer,
                                          .instance = random_id() >> 1,
                                          .folder = self->file.folder,
                                          .defaults = digest_of(registry->settings.default_options),
                                          .cores = registry->settings.cores->count,
                                          .sources_max = registry->sources_max,
                                          .lease_ns = settings->lease_ns};
    member_init(&self->member,
                (struct member_settings){&self->profile, &settings->seal, self->etcd, registry,
                                         &listener->keys, &listener->holders, self->file.has_joined});
    self->desk = (struct desk){.member = &self->member, .switchboard = registry->switchboard};
    seal_derive(&settings->seal, "peer identity", self->desk.peer_key.identity, TLS_IDENTITY_SIZE);
    seal_derive(&settings->seal, "peer secret", self->desk.peer_key.secret, TLS_SECRET_SIZE);
    listener->door = (struct peer_door){self->desk.peer_key, admit_peer, self};
    registry->switchboard->route = route;
    registry->switchboard->describe_cluster = describe;
    registry->switchboard->router = self;
    return true;
}

void cluster_close(struct cluster *self)
{
    if (self == NULL || self->etcd == NULL)
        return;
    VECTOR_EACH (request, self->requests)
        (*request)->destroy(*request);
    VECTOR_FREE(self->requests);
    switchboard_forget(self->desk.switchboard, self);
    self->desk.switchboard->route = NULL;
    self->desk.switchboard->describe_cluster = NULL;
    self->listener->door.admit = NULL;
    member_free(&self->member);
    etcd_thread_stop(self->etcd);
}

void cluster_destroy(struct cluster *self)
{
    free(self);
}

static void tell_relays(struct cluster *self)
{
    if (self->told_changes == self->member.roster_changes || !self->member.lease.is_held)
        return;
    self->told_changes = self->member.roster_changes;
    struct buffer nodes = {0};
    buffer_append_text(&nodes, self->profile.address);
    VECTOR_EACH (node, self->member.roster.nodes)
        if ((*node)->address != NULL && strcmp((*node)->name, self->profile.name) != 0 &&
            nodes.length + strlen((*node)->address) < NODE_LIST_MAX)
            buffer_printf(&nodes, ",%s", (*node)->address);
    relay_listener_set_nodes(self->listener, buffer_text(&nodes));
    buffer_free(&nodes);
}

static void note_joining(struct cluster *self)
{
    struct error error;
    if (self->file.has_joined || !member_has_joined(&self->member))
        return;
    self->file.has_joined = true;
    if (!node_file_store(&self->file, self->member.settings.registry->settings.state_folder, &self->for_jobs,
                         &error))
        log_warning("%s", error.text);
}

unsigned cluster_poll(struct cluster *self, int64_t now_ns, struct error *error)
{
    if (self->etcd == NULL)
        return 0;
    if (appliance_has_stopped(self->appliance))
        member_leave(&self->member, now_ns);
    unsigned work = member_poll(&self->member, now_ns);
    if (self->member.error.kind != ERROR_NONE && error->kind == ERROR_NONE) {
        *error = self->member.error;
        appliance_stop(self->appliance);
        work++;
    }
    note_joining(self);
    tell_relays(self);
    /* An answer may bring new requests. */
    for (size_t index = 0; index < self->requests.count;) {
        struct open_request *request = self->requests.items[index];
        if (!request->advance(request, now_ns)) {
            index++;
            continue;
        }
        VECTOR_REMOVE(self->requests, index);
        request->destroy(request);
        work++;
    }
    return work;
}

int64_t cluster_prepare_sleep(const struct cluster *self, int64_t now_ns, struct wait_set *set)
{
    if (self->etcd == NULL)
        return NEVER;
    VECTOR_EACH (request, self->requests)
        if ((*request)->prepare_sleep != NULL)
            (*request)->prepare_sleep(*request, set);
    return LESSER(member_sleep_ns(&self->member, now_ns), self->requests.count > 0 ? REQUEST_POLL_NS : NEVER);
}

bool cluster_has_left(const struct cluster *self)
{
    return self->etcd == NULL || self->member.has_left;
}
