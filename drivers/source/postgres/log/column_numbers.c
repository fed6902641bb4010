#include "drivers/source/postgres/log/column_numbers.h"

/* An explanation is a path from (0, 0) to (logged, numbered). Each step passes a numbered column, which is
 * either absent or the next logged one. */
struct paths {
    const struct layout *logged;
    const struct numbered_columns *numbered;
    bool *reaches_end;
};

static size_t point(const struct paths *self, size_t logged, size_t numbered)
{
    return logged * (self->numbered->count + 1) + numbered;
}

/* These two say whether that step leads on to the end. */
static bool may_be_absent(const struct paths *self, size_t logged, size_t numbered)
{
    const struct numbered_column *column = &self->numbered->items[numbered];
    return (column->presence == PRESENCE_DOUBTFUL ||
            (column->presence == PRESENCE_IN_TURN && logged == self->logged->columns.count)) &&
           self->reaches_end[point(self, logged, numbered + 1)];
}

static bool may_be_next(const struct paths *self, size_t logged, size_t numbered)
{
    const char *name = self->numbered->items[numbered].name;
    return logged < self->logged->columns.count && self->reaches_end[point(self, logged + 1, numbered + 1)] &&
           (name == NULL || strcmp(name, self->logged->columns.items[logged].name) == 0);
}

bool *column_numbers_match(const struct layout *logged, const struct numbered_columns *numbered)
{
    size_t rows = logged->columns.count;
    size_t width = numbered->count;
    struct paths self = {logged, numbered, memory_zeroed((rows + 1) * (width + 1), sizeof(bool))};
    self.reaches_end[point(&self, rows, width)] = true;
    for (size_t place = width; place-- > 0;)
        for (size_t row = 0; row <= rows; row++)
            self.reaches_end[point(&self, row, place)] =
                may_be_absent(&self, row, place) || may_be_next(&self, row, place);

    bool *matches = memory_zeroed(rows * width + 1, sizeof(bool));
    bool *is_reached = memory_zeroed((rows + 1) * (width + 1), sizeof(bool));
    is_reached[0] = true;
    for (size_t place = 0; place < width; place++)
        for (size_t row = 0; row <= rows; row++) {
            if (!is_reached[point(&self, row, place)])
                continue;
            is_reached[point(&self, row, place + 1)] |= may_be_absent(&self, row, place);
            if (may_be_next(&self, row, place))
                matches[row * width + place] = is_reached[point(&self, row + 1, place + 1)] = true;
        }
    free(is_reached);
    free(self.reaches_end);
    return matches;
}
