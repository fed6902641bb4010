/* What the tests of MySQL's log and of its values share. */
#pragma once

#include "tests/unit/support.h"

extern "C" {
#include "drivers/source/mysql/values/row_decoder.h"
#include "frontier/schema/row.h"
}

inline slice bytes_of(const std::string &text)
{
    return slice_of(text.data(), text.size());
}

inline std::string from_hex(const std::string &hex)
{
    std::string bytes;
    for (size_t index = 0; index < hex.size(); index += hex[index] == ' ' ? 1 : 2)
        if (hex[index] != ' ')
            bytes += static_cast<char>(std::stoi(hex.substr(index, 2), nullptr, 16));
    return bytes;
}

inline std::string take_text(buffer *text)
{
    std::string copy = text_of(buffer_slice(text));
    buffer_free(text);
    return copy;
}

/* Its values with | between them. */
inline std::string take_tuple(buffer *tuple)
{
    slice rest = buffer_slice(tuple);
    std::vector<value> values(rest.length > 0 ? load_be16(rest.data) : 0);
    EXPECT_TRUE(values.empty() || (tuple_split(&rest, values.data(), values.size()) && rest.length == 0));
    std::string text;
    for (const value &item : values)
        text += (&item == values.data() ? "" : "|") +
                (item.state == VALUE_TEXT ? text_of(value_slice(&item)) : "NULL");
    buffer_free(tuple);
    return text;
}

/* Of a server that knows the collations in tests/mysql/logs/, and takes latin1 for ISO 8859-1. */
class Charsets
{
  public:
    Charsets() = default;
    Charsets(const Charsets &) = delete;
    Charsets &operator=(const Charsets &) = delete;

    ~Charsets()
    {
        charsets_destroy(sets);
    }

    charsets *get() const
    {
        return sets;
    }

  private:
    static bool answer(charset_server *, const char *sql, buffer *text, error *)
    {
        if (strstr(sql, "ID = ") != nullptr) {
            int id = std::stoi(strrchr(sql, ' '));
            buffer_append_text(text, id == 8    ? "latin1"
                                     : id == 54 ? "utf16"
                                     : id == 63 ? "binary"
                                                : "utf8mb4");
        } else if (strstr(sql, "MAXLEN") != nullptr) {
            buffer_append_text(text, "1");
        } else {
            for (unsigned byte = 0; byte < 256; byte++)
                buffer_printf(text, "%X=%X ", byte, byte);
        }
        return true;
    }

    charset_server server = {answer};
    charsets *sets = charsets_create(&server, false);
};
