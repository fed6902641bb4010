drivers_sources += files()
