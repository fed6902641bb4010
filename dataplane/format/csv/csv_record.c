#include "dataplane/format/csv/csv_record.h"

enum place {
    AT_FIELD,
    IN_PLAIN,
    IN_QUOTES,
    AFTER_QUOTE, /* which closes the field, unless another follows */
    AFTER_RETURN,
};

static enum place step(struct plain_row *self, enum place place, int byte)
{
    if (place == IN_QUOTES)
        return byte == '"' ? AFTER_QUOTE : IN_QUOTES;
    if (place == AFTER_RETURN)
        self->fault = "it has a carriage return outside quotes";
    if (byte == '"' && (place == AT_FIELD || place == AFTER_QUOTE))
        return IN_QUOTES;
    self->fields += byte == ',';
    if (byte == ',' || byte == '\r')
        return byte == ',' ? AT_FIELD : AFTER_RETURN;
    if (byte == '"' || place == AFTER_QUOTE)
        self->fault = "it has a quote inside a field that is not doubled";
    return IN_PLAIN;
}

bool csv_record_read(struct plain_row *self, FILE *file)
{
    *self = (struct plain_row){.text = self->text, .fields = 1};
    self->text.length = 0;
    enum place place = AT_FIELD;
    for (int byte; (byte = getc_unlocked(file)) != EOF; place = step(self, place, byte)) {
        buffer_append_byte(&self->text, (uint8_t)byte);
        if (byte != '\n' || place == IN_QUOTES)
            continue;
        if (place != AFTER_RETURN)
            self->fault = "it does not end with a carriage return and a line feed";
        return true;
    }
    self->fault = "the file ends in the middle of it";
    return self->text.length > 0;
}
