test_programs += executable('table_tool', 'table_tool.c', dependencies: [control, without_lto], build_by_default: false)
