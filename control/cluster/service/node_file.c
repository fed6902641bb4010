#include "control/cluster/service/node_file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "control/api/json_fields.h"
#include "control/api/requests.h"
#include "drivers/net/tls/secret_file.h"
#include "drivers/system/clock.h"

#define FORMAT_VERSION 1

static char *path_in(const char *state_folder)
{
    return text_format("%s/node.json", state_folder);
}

bool node_file_store(const struct node_file *self, const char *state_folder,
                     const struct job_cluster *cluster, struct error *error)
{
    struct buffer text = {0};
    append_json_line(&text, json_pack("{si ss so so sb}", "version", FORMAT_VERSION, "node", cluster->node,
                                      "cluster", json_count(cluster->id), "folder", json_count(self->folder),
                                      "joined", self->has_joined));
    char *path = path_in(state_folder);
    int result = secret_file_replace(path, buffer_text(&text));
    if (result < 0)
        error_set(error, ERROR_FATAL, "cannot write %s: %s; %s", path, strerror(-result),
                  disk_remedy(-result));
    free(path);
    buffer_free(&text);
    return result == 0;
}

/* One that has not joined yet may have been made with a mistyped setting. */
static bool check_owner(const json_t *file, const char *path, const struct job_cluster *cluster,
                        struct error *error)
{
    if (field_number(file, "version") != FORMAT_VERSION)
        return error_set(
            error, ERROR_FATAL,
            "%s is damaged or of a newer release; restore it, or remove it to join the cluster anew", path);
    if (!field_is_true(file, "joined"))
        return true;
    if (strcmp(field_text(file, "node"), cluster->node) != 0)
        return error_set(
            error, ERROR_FATAL,
            "%s says that this is the node %s; set `node` to that, or start with an empty state folder", path,
            field_text(file, "node"));
    return (uint64_t)json_integer_value(json_object_get(file, "cluster")) == cluster->id ||
           error_set(error, ERROR_FATAL,
                     "this node was in a cluster with another secret or prefix; set those back, or remove %s "
                     "to bring its feeds into this cluster",
                     path);
}

bool node_file_open(struct node_file *self, const char *state_folder, const struct job_cluster *cluster,
                    struct error *error)
{
    char *path = path_in(state_folder);
    bool is_new = access(path, F_OK) != 0 && errno == ENOENT;
    json_t *file = json_load_file(path, 0, NULL);
    *self = (struct node_file){
        .folder = is_new ? random_id() >> 1 : (uint64_t)json_integer_value(json_object_get(file, "folder")),
        .has_joined = field_is_true(file, "joined")};
    bool is_open = is_new ? node_file_store(self, state_folder, cluster, error)
                          : check_owner(file, path, cluster, error);
    json_decref(file);
    free(path);
    return is_open;
}

bool node_file_check(const char *state_folder, const struct job_cluster *cluster, struct error *error)
{
    char *path = path_in(state_folder);
    json_t *file = json_load_file(path, 0, NULL);
    bool fits = access(path, R_OK) != 0 || check_owner(file, path, cluster, error);
    json_decref(file);
    free(path);
    return fits;
}

bool node_file_check_absent(const char *state_folder, struct error *error)
{
    char *path = path_in(state_folder);
    json_t *file = json_load_file(path, 0, NULL);
    bool is_absent = !field_is_true(file, "joined") ||
                     error_set(error, ERROR_FATAL,
                               "this state folder is that of a cluster's node, whose feeds may run elsewhere "
                               "by now; put [cluster] back, or stop every other node and remove %s",
                               path);
    json_decref(file);
    free(path);
    return is_absent;
}
