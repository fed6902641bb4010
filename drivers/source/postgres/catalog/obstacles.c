#include "drivers/source/postgres/catalog/obstacles.h"

#include <stdarg.h>
#include <stdio.h>

#include "drivers/source/postgres/catalog/generated.h"
#include "drivers/source/postgres/catalog/lookalikes.h"
#include "drivers/source/postgres/catalog/restriction.h"
#include "frontier/base/utf8.h"

#define LEAVE_OUT "leave the table out with --exclude"
#define NOT_OWNED \
    "can be published only by its owner; name a publication of the DBA's with --with publication=NAME, or "

struct inquiry {
    const struct examination *examination;
    const struct relation_row *root;
    struct live_table *live_table;
    struct buffer identity_sql; /* the statements that set identities right */
    bool identity_breaks_updates;
    bool offers_index;
    bool needs_whole_rows;
};

PRINTF_LIKE(3) static void find(const struct inquiry *self, unsigned obstacles, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    INVARIANT(vasprintf(&text, format, arguments) >= 0);
    va_end(arguments);
    self->live_table->obstacles |= obstacles;
    buffer_printf(&self->live_table->findings, "table %s %s\n", self->root->sql_name, text);
    free(text);
}

static bool has_key_column(const struct relation_row *relation, const char *name)
{
    VECTOR_EACH (attribute, relation->attributes)
        if (attribute->key_place != 0 && (name == NULL || strcmp(attribute->name, name) == 0))
            return true;
    return false;
}

/* Whether the log of `relation` has the old values that the feed needs: the root's key, or whole rows. */
static bool logs_enough(const struct inquiry *self, const struct relation_row *relation)
{
    if (relation->identity == 'f')
        return true;
    if (relation->identity == 'n' || self->examination->request.diff || !has_key_column(self->root, NULL))
        return false;
    VECTOR_EACH (attribute, self->root->attributes)
        if (attribute->key_place != 0 && !has_key_column(relation, attribute->name))
            return false;
    return true;
}

/* The index that would do as its identity, or NULL. A partition's must be on the columns of its root's. */
static const char *index_that_will_do(const struct inquiry *self, const struct relation_row *relation)
{
    const struct unique_indexes *indexes = self->examination->indexes;
    struct unique_index key = unique_indexes_find(indexes, self->root->oid, NULL);
    bool is_key = self->root->identity == 'i' && key.is_identity;
    bool root_lacks_one = self->root->identity != 'f' && !has_key_column(self->root, NULL);
    if (self->examination->request.diff || key.sql_name == NULL || (!is_key && !root_lacks_one))
        return NULL;
    return unique_indexes_find(indexes, relation->oid, key.columns).sql_name;
}

static void examine_identity(struct inquiry *self, const struct relation_row *relation)
{
    if (!logs_enough(self, relation)) {
        bool default_will_do = !self->examination->request.diff && self->root->identity != 'i' &&
                               relation->identity != 'd' && has_key_column(self->root, NULL);
        const char *index = index_that_will_do(self, relation);
        buffer_printf(&self->identity_sql, " ALTER TABLE %s REPLICA IDENTITY %s%s;", relation->sql_name,
                      index != NULL     ? "USING INDEX "
                      : default_will_do ? "DEFAULT"
                                        : "FULL",
                      index != NULL ? index : "");
        self->offers_index |= index != NULL;
        self->needs_whole_rows |= index == NULL && !default_will_do;
        self->identity_breaks_updates |=
            relation->kind == 'r' && (relation->identity == 'n' || !has_key_column(relation, NULL));
    }
    VECTOR_EACH (attribute, relation->attributes) {
        if (!attribute->is_generated)
            continue;
        bool fails_updates = self->examination->rows->server_version >= GENERATED_VERSION;
        if (attribute->key_place != 0 && (relation == self->root || relation->identity != 'f')) {
            find(self, OBSTACLE_STREAM | (fails_updates ? OBSTACLE_UPDATES : 0),
                 "has the generated column \"%s\" in its key, and the log leaves such columns out; give it a "
                 "REPLICA "
                 "IDENTITY USING INDEX on other columns, or " LEAVE_OUT,
                 attribute->name);
            return;
        }
        if (relation->identity == 'f' && fails_updates && !attribute->can_be_sent && relation->kind == 'r') {
            find(
                self, OBSTACLE_STREAM | OBSTACLE_UPDATES,
                "has a virtual generated column under REPLICA IDENTITY FULL, so PostgreSQL 18 would fail its "
                "UPDATEs once it is "
                "published; " LEAVE_OUT
                ", or give it a primary key and run: ALTER TABLE %s REPLICA IDENTITY DEFAULT;",
                relation->sql_name);
            return;
        }
    }
}

/* A grant on the whole table would give the role what a column list or a rule keeps from it. */
static char *columns_to_grant(const struct relation_row *root)
{
    struct buffer columns = {0};
    bool is_narrowed = root->has_column_list;
    VECTOR_EACH (attribute, root->attributes)
        is_narrowed |= attribute->is_excluded;
    VECTOR_EACH (attribute, root->attributes) {
        if (!is_narrowed || !restriction_needs_column(attribute))
            continue;
        char *name = sql_identifier(attribute->name);
        buffer_printf(&columns, "%s%s, ", columns.length == 0 ? "(" : "", name);
        free(name);
    }
    if (columns.length > 0)
        buffer_append_text(&columns, "ctid, xmin) ");
    return buffer_text(&columns);
}

static void examine_access(const struct inquiry *self, const struct relation_row *leaf)
{
    const char *role = self->examination->database->role;
    enum leaf_access access = restriction_access(self->root, leaf);
    const struct relation_row *read = access == ACCESS_THROUGH_ROOT ? self->root : leaf;
    if (!read->may_use_schema)
        find(self, OBSTACLE_SCAN,
             "is in a schema that this role may not use; run: GRANT USAGE ON SCHEMA %s TO %s;",
             read->sql_schema, role);
    if (access == ACCESS_NONE) {
        char *columns = columns_to_grant(self->root);
        find(self, OBSTACLE_SCAN, "cannot be read by this role; run: GRANT SELECT %sON %s TO %s;", columns,
             leaf->sql_name, role);
        free(columns);
    }
    if (read->has_row_security)
        find(self, OBSTACLE_SCAN,
             "has row security, which would hide rows from a scan; run: ALTER ROLE %s BYPASSRLS;", role);
}

static void examine_tree(struct inquiry *self, const struct relation_row *relation)
{
    if (relation->kind == 'f') {
        find(self, OBSTACLE_STREAM,
             "has the foreign partition %s, whose changes are not in this log; " LEAVE_OUT,
             relation->sql_name);
        return;
    }
    if (relation->kind == 'r' && relation->persistence != 'p')
        find(self, OBSTACLE_STREAM, "has unlogged rows; run: ALTER TABLE %s SET LOGGED;", relation->sql_name);
    if (relation->kind == 'r')
        examine_access(self, relation);
    if (relation->kind == 'r' || relation == self->root)
        examine_identity(self, relation);
    VECTOR_EACH (partition, relation->partitions)
        examine_tree(self, *partition);
}

static void examine_types(const struct inquiry *self)
{
    VECTOR_EACH (attribute, self->root->attributes) {
        if (attribute->is_unlisted)
            continue;
        const struct type *culprit = NULL;
        free(types_shape(self->examination->types, attribute->type, &culprit));
        if (culprit != NULL && !attribute->is_generated)
            find(self, OBSTACLE_STREAM,
                 "has the column \"%s\", and the type %s in it %s; mend that, or " LEAVE_OUT, attribute->name,
                 culprit->name,
                 type_is_geometry(culprit) ? "needs spatial_ref_sys, which this role may not read"
                                           : "is nested too deeply");
        if (attribute->key_place != 0 && types_hold_geometry(self->examination->types, attribute->type))
            find(self, OBSTACLE_STREAM,
                 "has the geometry \"%s\" in its key, and two geometries can have one GeoJSON; give it a "
                 "REPLICA IDENTITY USING INDEX on other columns, or " LEAVE_OUT,
                 attribute->name);
    }
}

/* A row's key has each column once, which bounds the length of its line. */
static void examine_key(const struct inquiry *self)
{
    const struct relation_row *root = self->root;
    bool repeats = false;
    VECTOR_EACH (attribute, root->attributes)
        repeats |= attribute->repeats_in_key;
    if (!repeats)
        return;
    const struct layout *layout = &self->live_table->table.layout;
    struct buffer columns = {0};
    VECTOR_EACH (index, layout->key) {
        char *name = sql_identifier(layout->columns.items[*index].name);
        buffer_printf(&columns, "%s%s", columns.length > 0 ? ", " : "", name);
        free(name);
    }
    if (columns.length > 0)
        find(self, OBSTACLE_STREAM,
             "has a column twice in its key; " LEAVE_OUT
             ", or run: CREATE UNIQUE INDEX key_of_%u ON %s (%s); "
             "ALTER TABLE %s REPLICA IDENTITY USING INDEX key_of_%u;",
             root->oid, root->sql_name, buffer_text(&columns), root->sql_name, root->oid);
    buffer_free(&columns);
}

static bool is_utf8(const char *name)
{
    return utf8_is_valid(slice_of(name, strlen(name)));
}

static bool has_lookalike_columns(const struct relation_row *root)
{
    VECTOR_EACH (attribute, root->attributes)
        if (!is_utf8(attribute->name))
            VECTOR_EACH (other, root->attributes)
                if (other != attribute && lookalike_names(attribute->name, other->name))
                    return true;
    return false;
}

static bool has_lookalike_table(const struct relation_rows *rows, const struct relation_row *root)
{
    if (!is_utf8(root->sql_name))
        VECTOR_EACH (other, *rows)
            if (other != root && other->parent == 0 && (other->kind == 'r' || other->kind == 'p') &&
                lookalike_names(root->sql_name, other->sql_name))
                return true;
    return false;
}

static void examine_names(const struct inquiry *self)
{
    if (has_lookalike_columns(self->root))
        find(self, OBSTACLE_STREAM,
             "has two columns whose names differ only in their encoding, and are one in JSON; rename one, "
             "or " LEAVE_OUT);
    if (has_lookalike_table(self->examination->rows, self->root))
        find(self, OBSTACLE_STREAM,
             "has a name that is not UTF-8, and is another table's in JSON; rename one, or " LEAVE_OUT);
    if (self->root->is_unspeakable)
        find(self, OBSTACLE_STREAM,
             "has, in its name or a column's, the second code of a character that has two, so a query in "
             "UTF-8 cannot name it; rename it, or " LEAVE_OUT);
}

/* What is listed is the DBA's to decide, so these findings have no SQL. */
static void examine_column_list(const struct inquiry *self)
{
    VECTOR_EACH (attribute, self->root->attributes)
        if (attribute->is_unlisted && attribute->key_place != 0)
            find(self, OBSTACLE_STREAM,
                 "is published without its key column \"%s\", so its rows cannot be told apart, and "
                 "PostgreSQL "
                 "refuses its UPDATEs and DELETEs; have that column listed, or give the table a REPLICA "
                 "IDENTITY USING INDEX on listed ones, or " LEAVE_OUT,
                 attribute->name);
    if (self->root->has_column_list && self->needs_whole_rows)
        find(
            self, OBSTACLE_STREAM,
            "would have to log whole rows, and with its column list PostgreSQL would then refuse its UPDATEs "
            "and DELETEs; %s, or " LEAVE_OUT,
            self->examination->request.diff ? "leave out --with diff"
                                            : "give it, and any partitions, a key on listed columns");
}

static void examine_publication(const struct inquiry *self)
{
    const struct relation_rows *rows = self->examination->rows;
    const struct relation_row *root = self->root;
    bool is_member = self->live_table->table.membership != 0;
    if (self->examination->request.publication_is_own) {
        if (root->is_owned || is_member)
            return;
        if (root->sql_owner[0] == '\0')
            find(self, OBSTACLE_PUBLISH, NOT_OWNED LEAVE_OUT);
        else
            find(self, OBSTACLE_PUBLISH, NOT_OWNED "run: GRANT %s TO %s;", root->sql_owner,
                 self->examination->database->role);
        return;
    }
    char *publication = sql_identifier(self->examination->request.publication);
    /* A table that is published as a whole has only its own list and filter, so no SQL may make it so. */
    const struct relation_row *restricted = restriction_find_partition(root);
    if (!is_member && restricted != NULL)
        find(self, OBSTACLE_PUBLISH,
             "is not in the publication, but its partition %s is, with a column list or a row filter; "
             "have the table itself published with those, or " LEAVE_OUT,
             restricted->sql_name);
    else if (!is_member)
        find(self, OBSTACLE_PUBLISH,
             "is not in the publication; run: ALTER PUBLICATION %s ADD TABLE ONLY %s;", publication,
             root->sql_name);
    if (root->kind == 'p' && !rows->publishes_via_root && rows->restricts_partitions)
        find(self, OBSTACLE_STREAM | OBSTACLE_OPTIONS,
             "is published under its partitions' names, and publish_via_partition_root would end the column "
             "lists and row filters of the publication's partitions; have a publication made with that "
             "option, and with those on the partitioned tables themselves, or " LEAVE_OUT);
    else if (root->kind == 'p' && !rows->publishes_via_root)
        find(self, OBSTACLE_STREAM | OBSTACLE_OPTIONS,
             "is published under its partitions' names; run: ALTER PUBLICATION %s SET "
             "(publish_via_partition_root);",
             publication);
    if (self->live_table->needs_generated && !rows->publishes_generated)
        find(self, OBSTACLE_STREAM | OBSTACLE_OPTIONS,
             "needs its generated columns in the log; run: ALTER PUBLICATION %s SET "
             "(publish_generated_columns = stored);",
             publication);
    free(publication);
}

static void examine_trouble(const struct inquiry *self)
{
    const struct troubles *troubles = self->examination->request.troubles;
    const struct trouble *trouble = troubles != NULL ? troubles_find(troubles, self->root->oid) : NULL;
    if (trouble == NULL)
        return;
    self->live_table->obstacles |= OBSTACLE_STREAM;
    buffer_printf(&self->live_table->findings, "%s\n", trouble->finding);
}

void obstacles_find(const struct examination *examination, const struct relation_row *root,
                    struct live_table *live_table)
{
    struct inquiry self = {.examination = examination, .root = root, .live_table = live_table};
    const struct relation_row *parent = relation_rows_find(examination->rows, root->parent);
    if (parent != NULL) {
        find(&self, OBSTACLE_STREAM, "is a partition; name %s instead", parent->sql_name);
        return;
    }
    if (root->kind != 'r' && root->kind != 'p') {
        find(&self, OBSTACLE_STREAM,
             "is a %s, whose changes are not in the log; name the tables behind it instead",
             root->kind == 'f' ? "foreign table" : "view");
        return;
    }
    examine_tree(&self, root);
    examine_column_list(&self);
    if (self.identity_sql.length > 0 && !(root->has_column_list && self.needs_whole_rows))
        find(&self, OBSTACLE_STREAM | (self.identity_breaks_updates ? OBSTACLE_UPDATES : 0),
             "%s; " LEAVE_OUT ", or run:%s",
             !has_key_column(root, NULL) && self.offers_index
                 ? "has no usable key (none, or a deferrable one), but a unique index that can be one"
             : !has_key_column(root, NULL)
                 ? "has no usable key (none, or a deferrable one), so the log must carry its whole rows"
             : examination->request.diff ? "does not log its old rows, which diff needs"
                                         : "does not log its key",
             buffer_text(&self.identity_sql));
    buffer_free(&self.identity_sql);
    examine_key(&self);
    examine_types(&self);
    examine_names(&self);
    examine_publication(&self);
    examine_trouble(&self);
}
