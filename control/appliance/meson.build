control_sources += files('appliance.c')
