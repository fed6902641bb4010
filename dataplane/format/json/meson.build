dataplane_sources += files(
    'geometry.c',
    'json_format.c',
    'literal.c',
    'plan.c',
    'reshape.c',
    'row_json.c',
    'row_quick.c',
    'row_split.c',
    'shape.c',
    'tail_line.c',
    'text_avx2.c',
    'text_scalar.c',
)
