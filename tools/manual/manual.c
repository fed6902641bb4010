#include "tools/manual/manual.h"

bool manual_print(const struct manual *manual, const char *word)
{
    if (strcmp(word, "--help=man") == 0)
        manual_print_page(manual, stdout);
    else if (strcmp(word, "--help=bash") == 0)
        manual_print_completion(manual, stdout);
    else
        return false;
    return true;
}

struct text_list manual_more_help(const struct subcommand *command)
{
    struct text_list lines = {0};
    if (command->print_more_help == NULL)
        return lines;
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    INVARIANT(stream != NULL);
    command->print_more_help(stream);
    fclose(stream);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;)
        if (*line != '\0')
            text_list_add(&lines, line);
    free(text);
    return lines;
}
