#include "tests/simulation/filesystem.h"

#include <errno.h>

static struct node *new_node(struct filesystem *self, bool is_folder)
{
    struct node *node = *VECTOR_PUSH(self->nodes) = NEW(struct node);
    node->number = self->nodes.count;
    node->is_folder = is_folder;
    return node;
}

void filesystem_init(struct filesystem *self)
{
    *self = (struct filesystem){0};
    self->root = new_node(self, true);
}

static void clear_entries(struct entries *entries)
{
    VECTOR_EACH (entry, *entries)
        free(entry->name);
    VECTOR_FREE(*entries);
}

static void free_change(struct folder_change *change)
{
    free(change->from_name);
    free(change->to_name);
}

static void clear_journal(struct filesystem *self)
{
    VECTOR_EACH (change, self->journal)
        free_change(change);
    VECTOR_FREE(self->journal);
}

void filesystem_free(struct filesystem *self)
{
    VECTOR_EACH (node, self->nodes) {
        clear_entries(&(*node)->entries);
        clear_entries(&(*node)->durable_entries);
        buffer_free(&(*node)->contents);
        free(*node);
    }
    VECTOR_FREE(self->nodes);
    clear_journal(self);
}

/* Newest first, since that is what is mostly asked for. */
static struct entry *find_entry(const struct entries *entries, const char *name, size_t length)
{
    for (size_t index = entries->count; index-- > 0;)
        if (strncmp(entries->items[index].name, name, length) == 0 && entries->items[index].name[length] == 0)
            return &entries->items[index];
    return NULL;
}

static struct node *walk(struct node *node, const char *path, const char *end)
{
    while (node != NULL && path < end) {
        size_t length = (size_t)(strchrnul(path, '/') - path);
        if (length > 1 || (length == 1 && *path != '.')) {
            const struct entry *entry = find_entry(&node->entries, path, length);
            node = entry != NULL ? entry->node : NULL;
        }
        path += length + (path[length] == '/');
    }
    return node;
}

struct node *filesystem_find(const struct filesystem *self, const char *path)
{
    return walk(self->root, path, path + strlen(path));
}

static struct node *folder_of(const struct filesystem *self, const char *path)
{
    return walk(self->root, path, strrchr(path, '/'));
}

static char *copy_name(const char *path)
{
    return text_copy(strrchr(path, '/') + 1);
}

static void drop_entry(struct entries *entries, const char *name)
{
    struct entry *entry = find_entry(entries, name, strlen(name));
    if (entry == NULL)
        return;
    free(entry->name);
    VECTOR_REMOVE(*entries, (size_t)(entry - entries->items));
}

static void apply(const struct folder_change *change, bool durably)
{
    if (change->from != NULL)
        drop_entry(durably ? &change->from->durable_entries : &change->from->entries, change->from_name);
    if (change->to == NULL)
        return;
    struct entries *entries = durably ? &change->to->durable_entries : &change->to->entries;
    drop_entry(entries, change->to_name);
    *VECTOR_PUSH(*entries) = (struct entry){text_copy(change->to_name), change->node};
    if (durably)
        change->node->durable_folder = change->to;
}

static int record(struct filesystem *self, struct folder_change change)
{
    *VECTOR_PUSH(self->journal) = change;
    apply(&change, false);
    return 0;
}

int filesystem_make(struct filesystem *self, const char *path, bool is_folder)
{
    struct node *folder = folder_of(self, path);
    struct node *node = filesystem_find(self, path);
    if (folder == NULL)
        return -ENOENT;
    if (node == NULL)
        return record(self, (struct folder_change){
                                .node = new_node(self, is_folder), .to = folder, .to_name = copy_name(path)});
    if (is_folder)
        return -EEXIST;
    file_resize(node, 0);
    node->sync_failed = false;
    return 0;
}

void filesystem_make_all(struct filesystem *self, const char *path)
{
    for (const char *end = path; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        char *folder = text_format("%.*s", (int)(end - path), path);
        if (filesystem_make(self, folder, true) == 0)
            filesystem_sync_folder(self, folder_of(self, folder));
        free(folder);
    }
}

int filesystem_rename(struct filesystem *self, const char *path, const char *new_path)
{
    struct node *node = filesystem_find(self, path);
    struct node *folder = folder_of(self, new_path);
    if (node == NULL || folder == NULL)
        return -ENOENT;
    return record(self, (struct folder_change){node, folder_of(self, path), copy_name(path), folder,
                                               copy_name(new_path), false});
}

int filesystem_remove(struct filesystem *self, const char *path)
{
    struct node *node = filesystem_find(self, path);
    if (node == NULL || node->entries.count > 0)
        return node == NULL ? -ENOENT : -ENOTEMPTY;
    return record(self, (struct folder_change){
                            .node = node, .from = folder_of(self, path), .from_name = copy_name(path)});
}

static bool is_forced(const struct node *node)
{
    return node != NULL && node->forced;
}

static void force_nodes(const struct folder_change *change, bool forced)
{
    if (change->from != NULL)
        change->from->forced = forced;
    if (change->to != NULL)
        change->to->forced = forced;
    change->node->forced = forced && change->node->is_folder;
}

/* Makes the forced changes durable, with all that they depend on. */
static void settle(struct filesystem *self)
{
    for (size_t index = self->journal.count; index-- > 0;) {
        struct folder_change *change = &self->journal.items[index];
        change->forced |= is_forced(change->from) || is_forced(change->to) || is_forced(change->node);
        if (change->forced)
            force_nodes(change, true);
    }
    size_t kept = 0;
    VECTOR_EACH (change, self->journal) {
        if (!change->forced) {
            self->journal.items[kept++] = *change;
            continue;
        }
        force_nodes(change, false);
        apply(change, true);
        free_change(change);
    }
    self->journal.count = kept;
}

void filesystem_sync_folder(struct filesystem *self, struct node *folder)
{
    folder->forced = true;
    settle(self);
    folder->forced = false;
}

void filesystem_sync_all(struct filesystem *self)
{
    VECTOR_EACH (change, self->journal)
        change->forced = true;
    settle(self);
}

/* Cuts it short, or leaves a hole in it. */
static void tear(struct node *file)
{
    size_t start = one_in(3) ? 0 : draw_below(file->contents.length);
    if (one_in(2))
        file->contents.length = start;
    else
        memset(file->contents.data + start, 0, 1 + draw_below(file->contents.length - start));
    world.tallies[SEEN_TORN_FILES]++;
}

void filesystem_lose_power(struct filesystem *self)
{
    self->power_losses++;
    unsigned lucky_percent = one_in(3) ? 0 : draw_below(60);
    VECTOR_EACH (change, self->journal)
        change->forced = draw_below(100) < lucky_percent;
    settle(self);
    world.tallies[SEEN_LOST_ENTRIES] += self->journal.count;
    clear_journal(self);
    VECTOR_EACH (item, self->nodes) {
        struct node *node = *item;
        clear_entries(&node->entries);
        VECTOR_EACH (entry, node->durable_entries)
            *VECTOR_PUSH(node->entries) = (struct entry){text_copy(entry->name), entry->node};
        if (node->dirty && node->contents.length > 0 && !one_in(4))
            tear(node);
        node->dirty = node->sync_failed = false;
    }
}

void file_resize(struct node *file, uint64_t length)
{
    if (length > file->contents.length) {
        size_t extra = length - file->contents.length;
        memset(buffer_reserve(&file->contents, extra), 0, extra);
    }
    file->contents.length = length;
    file->dirty = true;
}

void file_write(struct node *file, uint64_t offset, struct slice bytes)
{
    file_resize(file, GREATER(file->contents.length, offset + bytes.length));
    memcpy(file->contents.data + offset, bytes.data, bytes.length);
}
