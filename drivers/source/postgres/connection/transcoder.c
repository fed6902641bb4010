#include "drivers/source/postgres/connection/transcoder.h"

const char *transcoder_encoding(const struct database *database)
{
    const char *name = PQparameterStatus(database->catalog, "server_encoding");
    bool always_converts = name == NULL || strcmp(name, "UTF8") == 0 || strcmp(name, "SQL_ASCII") == 0 ||
                           strcmp(name, "LATIN1") == 0;
    return always_converts ? NULL : name;
}

static char *hex_of(struct slice bytes)
{
    struct buffer hex = {0};
    for (size_t index = 0; index < bytes.length; index++)
        buffer_printf(&hex, "%02x", bytes.data[index]);
    return buffer_text(&hex);
}

char *transcoder_prepare(struct database *database, PGconn *connection, const char *name)
{
    const char *encoding = transcoder_encoding(database);
    if (encoding == NULL)
        return text_copy(name);
    char *hex = hex_of(slice_of(name, strlen(name)));
    PGresult *result = database_query(
        database, connection, "SET client_encoding = '%s'; SELECT pg_catalog.convert_from('\\x%s', 'UTF8')",
        encoding, hex);
    char *spelled = text_copy(PQntuples(result) > 0 ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
    free(hex);
    return spelled;
}

static struct conversion ask_server(struct database *database, struct slice bytes, uint32_t character)
{
    struct conversion conversion = {.character = character};
    char *hex = hex_of(bytes);
    PGresult *result = database_query(database, database->catalog,
                                      "SELECT convert_from('\\x%s', getdatabaseencoding())", hex);
    if (PQntuples(result) > 0)
        strncpy(conversion.text, PQgetvalue(result, 0, 0), sizeof conversion.text - 1);
    conversion.is_stand_in = database_forgive(database, "22P05") || database_forgive(database, "22021");
    for (size_t index = 0; conversion.is_stand_in && index < bytes.length; index++) {
        uint8_t byte = bytes.data[index];
        memcpy(conversion.text + 4 * index, (uint8_t[]){0xf4, 0x8f, 0xbc | byte >> 6, 0x80 | (byte & 0x3f)},
               4);
    }
    if (conversion.is_stand_in && database->has_private_values)
        database_notice(database, true,
                        "a row has bytes which are no character in %s; each comes as U+10FF00 plus its value",
                        transcoder_encoding(database));
    else if (conversion.is_stand_in)
        database_notice(
            database, true,
            "a row has the bytes 0x%s, which are no character in %s; each comes as U+10FF00 plus its value",
            hex, transcoder_encoding(database));
    PQclear(result);
    free(hex);
    return conversion;
}

static int compare_conversions(const void *a, const void *b)
{
    uint32_t left = ((const struct conversion *)a)->character;
    uint32_t right = ((const struct conversion *)b)->character;
    return (left > right) - (left < right);
}

static struct conversion convert(struct transcoder *self, struct database *database, struct slice bytes)
{
    struct conversion wanted = {0};
    memcpy(&wanted.character, bytes.data, bytes.length);
    const struct conversion *known =
        self->known.count > 0
            ? bsearch(&wanted, self->known.items, self->known.count, sizeof wanted, compare_conversions)
            : NULL;
    if (LIKELY(known != NULL))
        return *known;
    wanted = ask_server(database, bytes, wanted.character);
    struct conversion *place = VECTOR_PUSH(self->known);
    for (; place > self->known.items && place[-1].character > wanted.character; place--)
        place[0] = place[-1];
    return *place = wanted;
}

/* In a server's encodings, no byte of another character is ASCII. */
void transcoder_append(struct transcoder *self, struct database *database, struct slice text)
{
    while (text.length > 0) {
        size_t length = 0;
        while (length < text.length && text.data[length] < 0x80)
            length++;
        buffer_append(&self->output, text.data, length);
        if ((text = slice_after(text, length)).length == 0)
            break;
        if (self->encoding == 0)
            self->encoding = pg_char_to_encoding(transcoder_encoding(database));
        length = (size_t)PQmblen((const char *)text.data, self->encoding);
        length = LESSER(length, LESSER(text.length, sizeof(uint32_t)));
        struct conversion conversion = convert(self, database, slice_of(text.data, length));
        buffer_append_text(&self->output, conversion.text);
        database->stand_ins += conversion.is_stand_in;
        text = slice_after(text, length);
    }
}

void transcoder_free(struct transcoder *self)
{
    VECTOR_FREE(self->known);
    buffer_free(&self->output);
}
