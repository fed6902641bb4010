#include "drivers/source/set_aside.h"

void aside_tables_add(struct aside_tables *self, const char *topic, struct slice reason)
{
    const char *text = (const char *)reason.data;
    size_t length = reason.length - (reason.length > 0 && text[reason.length - 1] == '\n');
    *VECTOR_PUSH(*self) = (struct aside_table){text_copy(topic), text_format("%.*s", (int)length, text)};
}

void aside_tables_code(struct codec *codec, struct aside_tables *self)
{
    CODEC_EACH (codec, table, *self) {
        codec_text(codec, &table->topic);
        codec_text(codec, &table->reason);
    }
}

uint64_t aside_tables_digest(const struct aside_tables *self)
{
    uint64_t digest = 0;
    VECTOR_EACH (table, *self) {
        digest = bytes_hash(table->topic, strlen(table->topic), digest);
        digest = bytes_hash(table->reason, strlen(table->reason), digest);
    }
    return digest;
}

void aside_tables_free(struct aside_tables *self)
{
    VECTOR_EACH (table, *self) {
        free(table->topic);
        free(table->reason);
    }
    VECTOR_FREE(*self);
}
