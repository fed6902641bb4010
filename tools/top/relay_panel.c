#include "tools/top/panels.h"

#define KEYS_SHOWN 8
#define REFUSALS_SHOWN 4

static void draw_key(struct screen *screen, const json_t *key)
{
    bool is_silent = field_is_true(key, "silent");
    screen_add(screen, TONE_PLAIN, "  key %s (%s): %.0f of %.0f connected", field_text(key, "name"),
               field_text(key, "state"), field_number(key, "connected"), field_number(key, "source_count"));
    if (field_text(key, "address")[0] != '\0')
        screen_add(screen, is_silent ? TONE_LAGGING : TONE_PLAIN, " from %s%s", field_text(key, "address"),
                   is_silent ? ", silent" : "");
    screen_end_line(screen);
}

static void draw_refusal(struct screen *screen, const json_t *refusal)
{
    char age[UNITS_TEXT_SIZE];
    const char *key = field_text(refusal, "key");
    screen_add(screen, TONE_TROUBLED, "  refused %s%s%s, %s ago: %s", field_text(refusal, "address"),
               key[0] != '\0' ? " with key " : "", key,
               seconds_text(json_object_get(refusal, "age_seconds"), age), field_text(refusal, "text"));
    screen_end_line(screen);
}

void draw_relays(struct screen *screen, const json_t *relays)
{
    if (!json_is_object(relays))
        return;
    uint64_t key_count = (uint64_t)field_number(relays, "key_count");
    uint64_t connected = (uint64_t)field_number(relays, "connected");
    char texts[2][UNITS_TEXT_SIZE];
    screen_end_line(screen);
    screen_add(screen, TONE_STRONG, "Relays  ");
    if (key_count == 0)
        screen_add(screen, TONE_PLAIN, "there is no key yet; `tidemark key create` makes one");
    else
        screen_add(screen, TONE_PLAIN, "%s key%s, %s source%s connected", format_count(key_count, texts[0]),
                   plural(key_count), format_count(connected, texts[1]), plural(connected));
    screen_end_line(screen);
    struct json_list keys = keys_worst_first(relays);
    for (size_t index = 0; index < LESSER(keys.count, KEYS_SHOWN); index++)
        draw_key(screen, keys.items[index]);
    VECTOR_FREE(keys);
    EACH_ELEMENT (refusal, json_object_get(relays, "refusals"))
        if (refusal_index < REFUSALS_SHOWN)
            draw_refusal(screen, refusal);
}
